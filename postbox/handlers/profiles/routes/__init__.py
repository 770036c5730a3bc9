"""The routes of profiles and videos."""
