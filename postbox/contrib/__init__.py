"""Ties to other libraries. Postbox itself needs none of them."""
