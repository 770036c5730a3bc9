"""YouTube: channels, their videos, and the pushes that announce them."""
