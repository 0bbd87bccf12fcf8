"""Reads and writes the files of a home, with blocking calls.

``files`` commits to state.json, in the format that ``statefile`` defines. ``history``
then archives each record: it appends a line to the job's files in history/ (``lines``),
and stores the record's tails, which are the last 16 KiB of stdout and stderr, in
output/ (``output``). Those files are only appended to, until ``tidying`` trims or
deletes the oldest.
"""
