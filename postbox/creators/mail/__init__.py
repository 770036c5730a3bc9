"""Notifications for owners, and the mails that carry them."""
