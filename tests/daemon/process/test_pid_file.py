import os

from bosssched.daemon.process.pid_file import PidFile
from bosssched.model.job import SessionLeader


def test_only_live_entries_survive_and_the_file_stays_small(tmp_path):
    path = str(tmp_path / "pids")
    pids = PidFile(path)
    pids.add("long", SessionLeader(7, 8, "boot"))
    pids.add("spawning", None)
    for number in range(5200):
        pids.add(f"r{number}", None)
        pids.forget(f"r{number}")
    assert os.path.getsize(path) < 20_000
    assert PidFile(path).load() == {
        "long": SessionLeader(7, 8, "boot"),
        "spawning": None,
    }


def test_a_torn_line_costs_no_other(tmp_path):
    path = tmp_path / "pids"
    path.write_bytes(b'7\n\xff\n[[], 1]\n["torn", 1')
    PidFile(str(path)).add("whole", SessionLeader(7))
    assert PidFile(str(path)).load() == {"whole": SessionLeader(7)}


def test_our_own_children_are_not_taken_for_an_earlier_daemons(tmp_path):
    pids = PidFile(str(tmp_path / "pids"))
    pids.add("ours", SessionLeader(7))
    assert pids.load() == {}
