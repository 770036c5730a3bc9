"""From arguments to stored rows."""
