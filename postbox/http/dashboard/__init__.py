"""The dashboard: one HTML frame, and ES modules that fill it from the API."""
