"""The command line, which is a client of the socket like any other program.

The daemon decides a job's health and when it runs, and the CLI displays that. The few
commands that work such things out themselves (``next``, ``agenda`` and ``doctor``) call
the scheduler's own code.
"""
