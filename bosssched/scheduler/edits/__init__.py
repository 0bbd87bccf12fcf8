"""The changes that users make to jobs."""
