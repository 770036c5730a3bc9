"""What became of each import and of each row."""
