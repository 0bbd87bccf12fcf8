"""The data types for jobs, schedules, records and requests, and their JSON.

Start with ``spec`` (a job's settings), ``job`` (its state) and ``record`` (the result
of a run). ``snapshot`` gathers the state of the whole scheduler, and ``codec`` converts
any of these to and from JSON.
"""
