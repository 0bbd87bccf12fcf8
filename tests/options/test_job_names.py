import shlex

import pytest

from bosssched.options.job_names import derive_job_name


@pytest.mark.parametrize(
    "line, name",
    [
        ("./digest --token SECRET", "digest"),
        ("~/bin/backup.sh", "backup"),
        ("/sbin/fsck.ext4 /dev/sdb", "fsck.ext4"),
        ("./点検.py", "点検"),
        ("bash ~/bin/backup.sh SECRET", "backup"),
        ("/bin/sh -eu backup -c SECRET", "backup"),
        (".venv/bin/python3.12 -u report.py", "report"),
        ("node sync.mjs", "sync"),
        ("/usr/bin/env python3 x.py", "x"),
        ("env -i TOKEN=SECRET restic backup", "restic"),
        ("env -u SECRET prog", "prog"),
        ("nice -19 ionice -c 3 timeout -k 5 --signal=INT 2m ./work SECRET", "work"),
        ("sudo -nu SECRET flock -w 9 /tmp/SECRET python3 work.py", "work"),
        ("shred SECRET", "shred"),
        ("bash", "bash"),
        ("python3 .", "python3"),
        ("''", "job"),
        ("' '", "job"),
        ("/usr/bin/", "job"),
        ("caf\udce9", "job"),
        ("'curl https://example.org/SECRET'", "job"),
    ],
)
def test_a_job_is_named_after_its_script_or_program(line, name):
    assert derive_job_name(shlex.split(line)) == name


@pytest.mark.parametrize(
    "line",
    [
        "sh -c SECRET",
        "bash -lc SECRET x.sh",
        "bash -s SECRET",
        "bash -euo SECRET x.sh",
        "bash +o SECRET x.sh",
        "bash --rcfile SECRET x.sh",
        "bash /dev/stdin SECRET",
        "sh 'curl example.org/SECRET.sh'",
        "fish -f SECRET x.fish",
        "python3.12 -m SECRET",
        "python -uc SECRET",
        "python -W SECRET x.py",
        "python - SECRET",
        "perl -e SECRET",
        "ruby -we SECRET",
        "node --eval SECRET",
        "node --eval=a/SECRET",
        "php -r SECRET",
        "php '' SECRET",
        "osascript -e SECRET",
        "deno eval SECRET",
        "sudo -p SECRET prog",
        "timeout --new SECRET 2m prog",
        "flock /tmp/SECRET -c prog",
        "timeout SECRET",
        "env -S 'prog SECRET'",
        "env a-b=c/SECRET prog",
        "env TOKEN=SECRET",
    ],
)
def test_no_other_argument_becomes_the_name(line):
    argv = shlex.split(line)
    assert derive_job_name(argv) == argv[0]


def test_a_word_with_spaces_counts_if_it_is_a_file(tmp_path):
    script = tmp_path / "tidy up.sh"
    assert derive_job_name(["sh", str(script)]) == "sh"
    script.touch()
    assert (
        derive_job_name(["sh", str(script)])
        == derive_job_name([str(script)])
        == "tidy up"
    )
