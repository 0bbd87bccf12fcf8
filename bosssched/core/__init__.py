"""What a job is and when it runs. Nothing in this package does I/O."""
