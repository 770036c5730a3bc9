"""Benchmarks of the collector protocol, against a real `postbox serve`."""
