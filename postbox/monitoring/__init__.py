"""Whether all is well: alerts, Prometheus and the doctor."""
