"""Reads lists, CSV files and workbooks into what to import."""
