"""One thin client per outside service."""
