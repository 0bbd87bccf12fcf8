"""The command line, which is a client of the socket like any other program.

The daemon makes the decisions and the CLI only displays them, so the two can't disagree
about a job.
"""
