"""Stored owners, workspaces and watchers."""
