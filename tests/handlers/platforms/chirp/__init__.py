"""Chirp, a made-up platform. The test copies this folder into handlers/."""
