"""Tokens, sign-ins and the audit trail."""
