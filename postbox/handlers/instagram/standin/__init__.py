"""Stand-ins for Instagram and for a collector."""
