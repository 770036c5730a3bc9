"""The engine: jobs, flows, limits and workers. It knows nothing of apps, mail or HTTP."""
