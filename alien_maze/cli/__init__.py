"""The command line and plain mode."""
