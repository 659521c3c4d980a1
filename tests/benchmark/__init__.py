"""Speed, measured beside its baselines. Run it with `python -m tests.benchmark`."""
