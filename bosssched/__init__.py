"""A small, always-on job scheduler for one user on one machine.

A *job* is a command with a schedule. A *slot* is a time at which it is due, a *run* is
one execution of it, and a *record* says what became of a run or of skipped slots. The
*home* is the directory that holds all of this, and one daemon serves it.

The daemon works in *rounds*. Each decides what to do, saves that to ``state.json`` (the
*commit*), and only then acts. Its timers count *time awake*, which stops during sleep.
"""

__version__ = "0.5.0"
