"""A client's connections and background tasks."""
