"""The built-in jobs. Every Job class in a module below here is found at start-up."""
