import os

import psutil

from bosssched.daemon.identity import identify, raw_create_time, still_has_its_pid


def test_the_start_time_does_not_move_with_the_wall_clock(monkeypatch):
    leader, raw = identify(os.getpid()), raw_create_time(os.getpid())
    booted = psutil.boot_time()
    monkeypatch.setattr(psutil._psplatform, "boot_time", lambda: booted + 3600)
    assert raw_create_time(os.getpid()) == raw
    assert still_has_its_pid(leader)
