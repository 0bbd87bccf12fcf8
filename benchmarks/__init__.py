"""Benchmarks an installed boss-sched against baselines and other schedulers, on Linux.

``make bench`` installs this checkout as a wheel in build/bench/venv, and runs
every section with that venv's Python. To run less:

    make bench BENCH='--effort 0.25 lateness burst'

The boss-sched that is measured is the one in the same directory as the Python that
runs the benchmarks, and the baselines use that Python too. To measure another venv
(it needs the "bench" extra) or another executable:

    VENV/bin/python -m benchmarks startup
    BOSS_SCHED_EXECUTABLE=$PWD/build/boss-sched VENV/bin/python -m benchmarks startup

Homes are made under TMPDIR, else /var/tmp, which must be on a real disk. The report
goes to stdout as reStructuredText. Each case of a row, and the figures of other
schedulers, go to stderr. The exit code is 1 if a target is missed.
"""
