"""`postbox demo`: the real service, with stand-ins for everything outside it, and made-up data."""
