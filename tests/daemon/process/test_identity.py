import os
import signal
import subprocess
import sys

import psutil
import pytest

from bosssched.daemon.process.identity import identify_leader, may_be_in_use
from tests.e2e.harness import wait_for


def test_the_start_time_does_not_move_with_the_wall_clock(monkeypatch):
    leader, booted = identify_leader(os.getpid()), psutil.boot_time()
    monkeypatch.setattr(psutil._psplatform, "boot_time", lambda: booted + 3600)
    assert leader.pid_start and leader.boot
    assert identify_leader(os.getpid()) == leader


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can tell")
def test_a_sessions_number_is_in_use_until_its_last_process_has_gone():
    in_another_group = (
        "import subprocess as s;"
        "print(s.Popen(['sleep', '99'], process_group=0, stdout=s.DEVNULL).pid)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", in_another_group],
        start_new_session=True,
        stdout=subprocess.PIPE,
    ) as leader:
        last = int(leader.stdout.read())
    assert may_be_in_use(leader.pid)
    os.kill(last, signal.SIGKILL)
    wait_for(lambda: not may_be_in_use(leader.pid))
