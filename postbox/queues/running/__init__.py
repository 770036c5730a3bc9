"""One run of a job, wherever it runs: its claim, its call and its outcome."""
