"""The rules for when a job runs, and the engine that applies them.

Nothing here does I/O, so every rule can be tested on a fake machine. The ``engine``
has the rules make their changes in a ``transaction``. Their folders import one way:
``edits``, then ``due``, ``runs`` and ``alerts``. All of them use ``slots``.
"""
