"""A sandbox whose boss-sched takes its macOS branches, under ``stand_ins.py``."""

import sys
from pathlib import Path

import pytest

from tests.e2e import harness
from tests.e2e.conftest import daemon, new_daemon

__all__ = ["daemon", "new_daemon"]
STAND_INS = Path(__file__).with_name("stand_ins.py")
# sysctl(8), and bsd/kern/kern_sysctl.c in apple-oss-distributions/xnu.
SYSCTL = """
[ "$*" = "-n kern.bootsessionuuid" ] && echo "BOOT-$(cat "${0%/*}/../darwin/boots")"
"""


class Mac(harness.Sandbox):
    def __init__(self, root):
        super().__init__(root)
        self.controls = self.root / "darwin"
        self.controls.mkdir()
        self.install("boss-sched", f'exec "{sys.executable}" "{STAND_INS}" "$@"')
        self.install("sysctl", SYSCTL)
        self.set("boots", 1)
        self.env["DARWIN"] = str(self.controls)

    def set(self, control, number):
        """Write a number to a control file, which the running stand-ins read."""
        (self.controls / "new").write_text(str(number))
        (self.controls / "new").replace(self.controls / control)

    @property
    def notes(self):
        """The lines in which the stand-ins have logged their calls."""
        return (self.controls / "notes").read_text().splitlines()


@pytest.fixture
def sandbox(monkeypatch):
    if sys.platform != "linux":
        pytest.skip("only Linux needs stand-ins for macOS")
    with harness.temporary_sandbox(Mac) as mac:
        monkeypatch.setattr(harness, "EXECUTABLE", str(mac.programs / "boss-sched"))
        yield mac
