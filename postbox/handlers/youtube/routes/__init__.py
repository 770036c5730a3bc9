"""The WebSub callback, and the routes that only channels have."""
