"""Models, jobs and tasks to try Postbox with."""
