"""Helpers for testing your own jobs."""
