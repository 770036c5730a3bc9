"""What is recorded to keep YouTube channels current: subscriptions, polls, and the work that is due."""
