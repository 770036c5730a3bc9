"""Helpers for testing your own jobs.

pytest finds `plugin` by itself. `harness.Harness` also works without pytest.
"""
