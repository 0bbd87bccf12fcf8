"""The first code to run in the single file: it undoes the traces of its start."""

import os
import sys

SAVED = b"_BOSS_SCHED_SAVED_"


def restore_environment() -> None:
    """Put back the variables that the launcher was given, for jobs to inherit."""
    present = dict(os.environb)
    original = {
        name.removeprefix(SAVED): value
        for name, value in present.items()
        if name.startswith(SAVED)
    }
    for name in present.keys() - original.keys():
        del os.environb[name]
    os.environb.update(original.items() - present.items())


if __name__ == "__main__":
    sys.argv[0] = os.environ["_BOSS_SCHED_LAUNCHER"]
    # It stays open for life, so that no newer version prunes the tree under us.
    os.set_inheritable(int(os.environ["_BOSS_SCHED_TREE_LOCK"]), False)
    restore_environment()

    from bosssched.cli.main import main

    sys.exit(main())
