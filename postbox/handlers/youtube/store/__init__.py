"""What is recorded to keep channels current: subscriptions, polls, and the work that is due."""
