"""Telling owners by mail."""
