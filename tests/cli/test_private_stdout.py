"""What happens when the file at stdout can't be made private."""

import errno
import json
import os

import pytest

from bosssched.cli.main import main
from bosssched.cli.printing import print_json


@pytest.fixture
def foreign_file(capfd, monkeypatch):
    """Stdout is a regular file that others can read, and that another user owns."""

    def refuse(descriptor, mode):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "fchmod", refuse)
    return lambda: os.chmod(1, 0o644)


def test_an_import_writes_nothing_to_it(foreign_file, tmp_path, capfd):
    (tmp_path / "tab").write_text("KEY=hush\n@yearly true\n")
    foreign_file()
    assert main(["import", str(tmp_path / "tab")]) == 1
    out, err = capfd.readouterr()
    assert (out, "can't be made private" in err) == ("", True)


def test_a_program_still_gets_its_reply(foreign_file, capfd):
    foreign_file()
    print_json(job := {"spec": {"env": {"KEY": "hush"}}})
    out, err = capfd.readouterr()
    assert (json.loads(out), "can't be made private" in err) == (job, True)
