"""Durable steps and messages: what a handler has done is stored, and a later run skips it."""
