"""Stored links, keywords and relations."""
