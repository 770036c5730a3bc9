"""What collectors call, and an operator's view of them."""
