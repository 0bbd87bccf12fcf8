"""The other schedulers, each with one job that prints the time to its rig's log."""

import json
import shlex
import shutil
import subprocess
from importlib.metadata import PackageNotFoundError, version

from benchmarks.rig import BUILD, PRINT_TIME, program


class Absent(Exception):
    pass


class APScheduler:
    def __init__(self):
        try:
            self.name = f"APScheduler {version('apscheduler')}"
        except PackageNotFoundError:
            raise Absent("APScheduler: absent") from None

    def launch(self, rig, seconds=(0,)):
        seconds = ",".join(map(str, seconds))
        return rig.launch(program("with_apscheduler", seconds, *PRINT_TIME))


class Yacron:
    def __init__(self):
        self._path = shutil.which(BUILD / "yacron/bin/yacron") or shutil.which("yacron")
        if not self._path:
            raise Absent("yacron: absent")
        self.name = f"yacron {_output(self._path, '--version').strip()}"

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
    """Its crond writes in /var, so it gets mounts of its own. It runs jobs by sh."""

    _PRIVATELY = (
        *("unshare", "--mount", "sh", "-c"),
        'mount -t tmpfs none /var/run && mount -t tmpfs none /var/spool && exec "$@"',
        "sh",
    )

    def __init__(self):
        if not shutil.which("busybox") or "crond" not in _output("busybox", "--list"):
            raise Absent("busybox crond: absent")
        if subprocess.call([*self._PRIVATELY, "true"], stderr=subprocess.DEVNULL):
            raise Absent("busybox crond: left out, as private mounts need root")
        self.name = f"busybox crond {_output('busybox', '--help').split()[1][1:]}"

    def launch(self, rig):
        (rig.user_home / "root").write_text(
            f"SHELL=/bin/sh\n* * * * * exec {shlex.join(PRINT_TIME)} "
            f">> {shlex.quote(str(rig.log_file))}\n"
        )
        crond = ["busybox", "crond", "-f", "-L", "/dev/null", "-c", rig.user_home]
        return rig.launch([*self._PRIVATELY, *crond])


def find(*kinds):
    """The peers that are here, by kind, and a few words on each that is not."""
    present, absent = {}, []
    for kind in kinds:
        try:
            present[kind] = kind()
        except Absent as reason:
            absent.append(str(reason))
    return present, absent


def _output(*argv):
    return subprocess.check_output(argv, text=True)
