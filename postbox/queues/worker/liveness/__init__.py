"""Who is alive: this process's lease, and taking the jobs from those that are not."""
