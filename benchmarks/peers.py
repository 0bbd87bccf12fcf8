"""The peers: other schedulers to compare with.

Each runs one job, which prints the time. That goes to its rig's log, unless the peer
keeps its jobs' output itself.
"""

import json
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import datetime
from importlib.metadata import PackageNotFoundError, version

from benchmarks.figures import Times
from benchmarks.rig import BUILD, PRINT_TIME, build_program_argv


class PeerUnavailable(Exception):
    """Raised for a peer that can't run on this machine."""


class APScheduler:
    def __init__(self):
        try:
            self.name = f"APScheduler {version('apscheduler')}"
        except PackageNotFoundError:
            raise PeerUnavailable("APScheduler: absent") from None

    def launch(self, rig, seconds=(0,)):
        seconds = ",".join(map(str, seconds))
        return rig.launch(build_program_argv("with_apscheduler", seconds, *PRINT_TIME))


class Yacron:
    def __init__(self):
        self._path = shutil.which(BUILD / "yacron/bin/yacron") or shutil.which("yacron")
        if not self._path:
            raise PeerUnavailable("yacron: absent")
        self.name = f"yacron {_capture_output(self._path, '--version').strip()}"

    def launch(self, rig):
        config = rig.root / "yacron.yaml"
        config.write_text(
            "jobs:\n"
            "  - name: job\n"
            "    schedule: '* * * * *'\n"
            "    command:\n"
            + "".join(f"      - {json.dumps(word)}\n" for word in PRINT_TIME)
        )
        return rig.launch([self._path, "--config", config, "--log-level", "ERROR"])


class Punctual:
    def __init__(self):
        self._path = shutil.which(BUILD / "punctual/bin/punctual")
        if not self._path:
            raise PeerUnavailable("punctual: absent (it needs Python 3.12)")
        self.name = f"punctual {_capture_output(self._path, '--version').split()[-1]}"

    def launch(self, rig, seconds=(0,)):
        config = rig.root / "punctual.toml"
        config.write_text(
            "[job.job]\n"
            f"schedule = '* * * * * {','.join(map(str, seconds))}'\n"
            f"command = {json.dumps(PRINT_TIME)}\n"
        )
        rig.env["PUNCTUAL_DB"] = str(rig.root / "punctual.db")
        rig.env["PUNCTUAL_SOCKET"] = str(rig.root / "punctual.sock")
        return rig.launch([self._path, "--config", config, "run"])

    def read_lateness(self, rig, window):
        """Return the seconds by which each run in *window* was late."""
        query = "SELECT scheduled_for, stdout_tail FROM runs WHERE exit_code = 0"
        with closing(sqlite3.connect(rig.env["PUNCTUAL_DB"])) as database:
            runs = [
                (int(datetime.fromisoformat(slot).timestamp()), float(printed))
                for slot, printed in database.execute(query)
            ]
        return Times(at - slot for slot, at in runs if slot in window)


class Busybox:
    """The crond of busybox, which runs its jobs through sh.

    It writes in /var, so it is given mounts of its own.
    """

    _WITH_PRIVATE_MOUNTS = (
        *("unshare", "--mount", "sh", "-c"),
        'mount -t tmpfs none /var/run && mount -t tmpfs none /var/spool && exec "$@"',
        "sh",
    )

    def __init__(self):
        if not shutil.which("busybox") or "crond" not in _capture_output(
            "busybox", "--list"
        ):
            raise PeerUnavailable("busybox crond: absent")
        if subprocess.call(
            [*self._WITH_PRIVATE_MOUNTS, "true"], stderr=subprocess.DEVNULL
        ):
            raise PeerUnavailable(
                "busybox crond: left out, as private mounts need root"
            )
        self.name = (
            f"busybox crond {_capture_output('busybox', '--help').split()[1][1:]}"
        )

    def launch(self, rig):
        (rig.user_home / "root").write_text(
            f"SHELL=/bin/sh\n* * * * * exec {shlex.join(PRINT_TIME)} "
            f">> {shlex.quote(str(rig.log_file))}\n"
        )
        crond = ["busybox", "crond", "-f", "-L", "/dev/null", "-c", rig.user_home]
        return rig.launch([*self._WITH_PRIVATE_MOUNTS, *crond])


def find_available(*kinds):
    """Return the available peers by class, and a reason for each unavailable one."""
    present, absent = {}, []
    for kind in kinds:
        try:
            present[kind] = kind()
        except PeerUnavailable as reason:
            absent.append(str(reason))
    return present, absent


def _capture_output(*argv):
    return subprocess.check_output(argv, text=True)
