"""Imports: from a list of URLs to watched profiles."""
