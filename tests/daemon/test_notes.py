import os

from bosssched.core.job import Leader
from bosssched.daemon.notes import PidNotes


def test_a_live_childs_note_survives_while_the_file_stays_small(tmp_path):
    path = str(tmp_path / "pids")
    notes = PidNotes(path)
    notes.write("long", Leader(7, 8, "boot"))
    notes.write("spawning", None)
    for number in range(5000):
        notes.write(f"r{number}", None)
        notes.remove(f"r{number}")
    assert os.path.getsize(path) < 20_000
    found = PidNotes(path).load({"long", "spawning", "never"})
    assert found == {"long": Leader(7, 8, "boot"), "spawning": None}


def test_a_torn_line_costs_no_other(tmp_path):
    (tmp_path / "pids").write_text('["torn", 1')
    PidNotes(str(tmp_path / "pids")).write("whole", Leader(7))
    assert PidNotes(str(tmp_path / "pids")).load({"torn", "whole"}) == {
        "whole": Leader(7)
    }
