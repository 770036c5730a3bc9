"""Claims jobs, runs them and records what became of them."""
