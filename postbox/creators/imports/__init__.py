"""Lists of profiles to import: reading them, and recording what became of each row."""
