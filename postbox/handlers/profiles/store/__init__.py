"""Stored profiles and videos."""
