"""Profiles and their videos, on every platform."""
