"""The rules for when a job runs, and the engine that applies them.

Nothing here does I/O, so every rule can be tested on a fake machine. Start reading at
``Engine._round`` in ``engine``, which has the rules make their changes in a
``transaction`` and then commits it. The rules are in four packages, each of which may
import only those listed after it, and all of which use ``slots``:

* ``edits`` makes the changes that users request.
* ``due`` decides whether a due job starts, waits or is skipped.
* ``runs`` starts processes and records how they end.
* ``alerts`` computes health and notifies the user.
"""
