"""Owners, their workspaces and their watchers."""
