"""The home's files, read and written by blocking calls.

``files`` commits to state.json, in the format of ``statefile``. ``history`` then
files each record as one of its job's ``lines``, with its tails in the run's
``output``. Those files are only appended to, until ``tidying`` deletes the oldest.
"""
