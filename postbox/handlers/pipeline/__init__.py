"""The nightly pipeline, and the rollups that are built on view."""
