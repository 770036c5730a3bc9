"""The engine alone, with empty handlers.

Each figure is set beside the plain rate of the same run.
"""
