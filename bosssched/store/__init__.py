"""The files that hold jobs and history, read and written by blocking calls."""
