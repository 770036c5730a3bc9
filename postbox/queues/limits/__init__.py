"""Charging and pacing."""
