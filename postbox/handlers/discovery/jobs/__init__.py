"""The jobs that follow links, relate profiles and sanitize."""
