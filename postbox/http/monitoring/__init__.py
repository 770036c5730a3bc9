"""Whether all is well: the overview, charts, Prometheus and alerts."""
