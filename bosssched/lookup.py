"""Where a job's directory and program are, as its spawn will see them."""

import os
import shutil


def working_directory(cwd: str | None) -> str:
    """None is the user's home, and a relative one starts there."""
    home = os.path.expanduser("~")
    return os.path.join(home, os.path.expanduser(cwd)) if cwd else home


def find_program(program: str, cwd: str | None, path: str) -> str | None:
    """The executable that *program* stands for in a job with this cwd and PATH."""
    start = working_directory(cwd)
    directories = [""] if "/" in program else path.split(os.pathsep)
    candidates = (os.path.join(start, each, program) for each in directories)
    return next(filter(shutil.which, candidates), None)
