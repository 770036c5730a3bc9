"""Postbox beside the fastest Postgres queues that we know: graphile-worker, and in Python
pgqueuer.
"""
