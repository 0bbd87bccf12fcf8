"""Where a job's directory and program are, and where our own executable is.

The spawn, ``add`` and ``doctor`` all ask here, so that they can't disagree.
"""

import os
import sys


def working_directory(cwd: str | None) -> str:
    """None is the user's home, and a relative one starts there."""
    home = os.path.expanduser("~")
    return os.path.join(home, os.path.expanduser(cwd)) if cwd else home


def expand_program(program: str) -> str:
    """A leading ``~/`` is the user's home."""
    return os.path.expanduser(program) if program.startswith("~/") else program


def find_program(program: str, cwd: str | None, path: str) -> str | None:
    """The executable that *program* stands for in a job with this cwd and PATH."""
    if "\0" in f"{program}{cwd}{path}":
        return None
    start, program = working_directory(cwd), expand_program(program)
    directories = [""] if "/" in program else path.split(os.pathsep)
    candidates = (os.path.join(start, each, program) for each in directories)
    runnable = (each for each in candidates if os.access(each, os.X_OK))
    return next(filter(os.path.isfile, runnable), None)


def own_executable() -> str | None:
    """The absolute path of the ``boss-sched`` that is running, with links kept."""
    started = sys.argv[0]
    name = os.path.basename(os.path.realpath(started))
    if getattr(sys, "frozen", False) or name == "boss-sched":
        return os.path.abspath(started)

    # Under "python -m" or twistd, it is the script that came with the package.
    from importlib.metadata import distributions

    for distribution in distributions(name="boss-sched"):
        for file in distribution.files or ():
            if file.name == "boss-sched":
                return os.path.realpath(file.locate())
    return None
