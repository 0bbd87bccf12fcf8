"""The command line, which is a client of the socket like any other program.

The daemon decides and the CLI shows, so the two can't disagree about a job.
"""
