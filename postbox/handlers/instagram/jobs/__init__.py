"""The scrape that collectors lease, and its daily schedule."""
