"""The peers: other schedulers to compare with.

Each runs one job, which prints the time to its rig's log.
"""

import json
import shlex
import shutil
import subprocess
from importlib.metadata import PackageNotFoundError, version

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
