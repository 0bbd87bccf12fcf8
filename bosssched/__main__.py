"""The entry point of the ``boss-sched`` executable, and of ``python -m bosssched``."""

import gc
import os
import sys


def run() -> None:
    """Run the process's command line, and exit with its code.

    Nearly every object that a command makes belongs to a module, and lives until the
    exit. Searching those for garbage, and freeing them one by one at the end, would
    take a fifth of the time of ``add``.
    """
    gc.set_threshold(100_000)  # Only a command that goes on, such as watch, gets there.
    from bosssched.cli.main import main

    code = main()  # It flushes stdout.
    try:
        sys.stderr.flush()
    finally:
        os._exit(code)


if __name__ == "__main__":
    run()
