"""The command line. Every click command in a module here is found at start-up."""
