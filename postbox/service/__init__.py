"""Settings and apps in, a running process out."""
