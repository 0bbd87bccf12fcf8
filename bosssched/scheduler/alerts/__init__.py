"""What needs a job's owner, and how the owner hears of it."""
