"""Starts and watches real processes. This is the scheduler's ``IRunner``.

``runner`` is the entry point. It has ``spawn`` start a child, which ``transport``
connects to a ``protocol``, which watches the child until its ``session`` is empty. Any
call that a hung mount could block runs in a thread of a ``pool``.

After a crash, ``recovery`` finds the sessions again, from the ``pid_file`` and the
``identity`` of each session leader.
"""
