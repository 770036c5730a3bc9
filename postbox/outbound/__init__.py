"""Calls to outside services, over HTTP and SMTP."""
