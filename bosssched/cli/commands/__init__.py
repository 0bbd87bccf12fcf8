"""The commands: ``run-now`` is the class ``RunNow`` in ``run_now.py``, and so on.

``main`` imports only the module of the chosen command, so a command that needs the
model does not slow the others.
"""
