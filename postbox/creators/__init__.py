"""The data about creators: profiles, videos, watchers, imports and what is derived from them."""
