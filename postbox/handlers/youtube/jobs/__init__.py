"""The jobs that keep YouTube channels and their videos current."""
