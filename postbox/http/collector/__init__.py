"""What collectors call."""
