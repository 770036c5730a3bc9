"""Clients for the YouTube Data API, its public feeds and pages, and the WebSub hub."""
