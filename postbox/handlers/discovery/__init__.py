"""Finding more profiles through links, relating them, and retiring those of no value."""
