"""Real processes: the scheduler's ``IRunner``.

``runner`` has ``spawn`` start a child, and ``transport`` connects that to a
``protocol``, which watches it until its ``session`` is empty. Whatever may meet a
hung mount goes through a ``pool``. After a crash, ``recovery`` finds the sessions
again by the ``pid_file`` and each leader's ``identity``.
"""
