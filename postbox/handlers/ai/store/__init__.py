"""The model's stored answers."""
