"""What is recorded about collectors and scrapes."""
