"""The Python entry point of the single-file executable.

It undoes the changes that launcher.c and PyInstaller made to the process, and then runs
the CLI.
"""

import os
import sys

# launcher.c saves a copy of each environment variable under this prefix.
SAVED_PREFIX = b"_BOSS_SCHED_SAVED_"


def restore_environment() -> None:
    """Restore the environment that the launcher was given, for jobs to inherit."""
    current = dict(os.environb)
    original = {
        name.removeprefix(SAVED_PREFIX): value
        for name, value in current.items()
        if name.startswith(SAVED_PREFIX)
    }
    for name in current.keys() - original.keys():
        del os.environb[name]
    os.environb.update(original.items() - current.items())


def die_with_launcher(lifeline: int) -> None:
    """Start a thread that SIGKILLs this process when its parent, the launcher, dies.

    *lifeline* is the read end of a pipe that only the launcher holds open.

    A clean stop would hold the home's lock for seconds. The service's next daemon would
    find the lock taken and exit 0, and nothing would start another.
    """
    import signal
    import threading

    def wait_for_launcher_exit() -> None:
        os.read(lifeline, 1)
        os.kill(os.getpid(), signal.SIGKILL)

    os.set_inheritable(lifeline, False)
    # Start the thread with all signals blocked, so that it never receives one that the
    # daemon has blocked in its own threads.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    threading.Thread(
        target=wait_for_launcher_exit, name="lifeline", daemon=True
    ).start()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


if __name__ == "__main__":
    sys.argv[0] = os.environ["_BOSS_SCHED_LAUNCHER"]
    # The lock on the unpacked tree stays open for the life of this process, so that no
    # other version deletes the tree. Children must not inherit it.
    os.set_inheritable(int(os.environ["_BOSS_SCHED_TREE_LOCK"]), False)
    if lifeline := os.environ.get("_BOSS_SCHED_LIFELINE"):
        die_with_launcher(int(lifeline))
        sys.has_launcher_as_parent = True  # type: ignore[attr-defined]
    restore_environment()

    from bosssched.__main__ import run

    run()
