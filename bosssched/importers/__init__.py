"""Reads the files of cron, launchd and systemd, and turns them into jobs.

``sources.py`` is the entry point. It passes each file to ``crontab/``, ``launchd/`` or
``systemd/``, which build the jobs with the help of ``shared/``.

A job should do what its original did. Whatever does not carry over gets a remark, which
is a warning on stderr and a comment in the output, because a job that silently behaves
differently is worse than one that is left out.
"""
