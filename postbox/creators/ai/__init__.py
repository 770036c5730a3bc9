"""What the AI jobs ask, and where their answers are kept."""
