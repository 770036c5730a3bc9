"""The nightly figures.

Each step replaces one day's rows, and expects to run inside a transaction.
"""
