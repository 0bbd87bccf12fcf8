"""Tells PyInstaller how to build the tree that the launcher carries."""

import sys
from pathlib import Path

from PyInstaller.building.api import COLLECT, EXE, PYZ
from PyInstaller.building.build_main import Analysis
from PyInstaller.config import CONF
from PyInstaller.utils.hooks import collect_submodules, copy_metadata

HERE = Path(CONF["specpath"])
UNUSED = [
    # The bootstrap imports ctypes on every start if it is there.
    "ctypes",
    # These would bring system libraries along.
    *("_bz2", "_curses", "_lzma", "_ssl", "_uuid", "readline"),
    *("sqlite3", "tkinter"),
    # Optional imports of our dependencies, which a developer's venv may satisfy.
    *("hypothesis", "matplotlib", "numpy", "PIL", "pytest", "yaml"),
    *("multiprocessing", "pkg_resources", "setuptools"),
]

analysis = Analysis(
    [str(HERE / "entry.py")],
    pathex=[str(HERE.parent)],
    # These import some of their modules by name, as we do our commands.
    hiddenimports=[
        module
        for package in ("bosssched", "attr", "attrs")
        for module in collect_submodules(package, on_error="raise")
    ],
    # For the licence notices.
    datas=copy_metadata("boss-sched", recursive=True),
    excludes=UNUSED,
)
# The other scripts are run-time hooks, which import inspect and more on every start.
entry = [script for script in analysis.scripts if script[0] == "entry"]
program = EXE(PYZ(analysis.pure), entry, exclude_binaries=True, name="boss-sched")
COLLECT(
    program,
    analysis.binaries,
    analysis.datas,
    name="tree",
    strip=sys.platform == "linux",
)
