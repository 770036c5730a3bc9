"""The pipeline's jobs."""
