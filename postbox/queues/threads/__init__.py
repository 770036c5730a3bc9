"""Runs blocking handlers in threads."""
