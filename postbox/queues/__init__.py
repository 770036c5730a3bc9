"""The engine: jobs, flows, limits and workers. It knows nothing of creators, mail or HTTP."""
