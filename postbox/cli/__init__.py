"""The command line. index.py lists the commands."""
