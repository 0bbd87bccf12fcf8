import plistlib

import pytest

from bosssched.importers.shared.results import ImportResults
from bosssched.importers.sources import import_files
from bosssched.model.validation import parse_spec
from bosssched.options.shutdowns import is_shutdown
from bosssched.text import UNLIMITED


@pytest.mark.parametrize(
    "line",
    [
        *("shutdown -r +5", "/sbin/poweroff", "sudo -n /usr/sbin/reboot"),
        *("systemctl -i suspend", "systemctl start hibernate.target"),
        *("loginctl lock-session", "DISPLAY=:0 xscreensaver-command --lock"),
        *("pmset sleepnow", "rtcwake -m mem -s 60", "swaylock -f"),
        """osascript -e 'tell app "System Events" to shut down'""",
        "case $(date +%u) in 5) true ;; *) halt ;; esac",
        *("cat pin | sudo -S shutdown -h now", "init 0"),
        "notify-send Bye; sleep 60 && (systemctl poweroff)",
        "if [ -e /run/reboot-required ]; then reboot; fi",
        "who | grep -q . || bash -c 'sync; halt -p'",
    ],
)
def test_a_shutdown_command_is_recognised(line):
    assert is_shutdown(["/bin/sh", "-c", line])


@pytest.mark.parametrize(
    "line",
    [
        *("echo shutdown", "last reboot", "./shutdown-report", "shutdown -c"),
        *("ssh nas poweroff", "systemctl -H nas reboot", "systemctl restart reboot"),
        *("pmset -g log", "rtcwake -m no -s 60", "sleep 5", "work > reboot # halt"),
        *("echo 'a; reboot'", "for each in halt reboot; do last $each; done"),
    ],
)
def test_a_mention_or_a_remote_shutdown_is_not_a_shutdown(line):
    assert not is_shutdown(["/bin/sh", "-c", line])


def imported(home, files):
    for name, text in files.items():
        (home / name).write_text(text)
    import_files(
        batch := ImportResults("UTC"), [str(home / name) for name in files], False
    )
    return batch


def timer(when):
    return {
        "a.timer": f"[Timer]\n{when}\n[Install]\nWantedBy=timers.target",
        "a.service": "[Service]\nExecStart=/bin/sync\nExecStartPost=systemctl halt",
    }


AGENT = {"Label": "a", "StartInterval": 9, "ProgramArguments": ["pmset", "sleepnow"]}


@pytest.mark.parametrize(
    "files",
    [
        {"tab": "30 22 * * * poweroff &"},
        {"tab": "0 2 * * * ./backup.sh && shutdown -h now"},
        {"a.plist": plistlib.dumps(AGENT).decode()},
        timer("OnCalendar=22:30"),
    ],
)
def test_a_missed_shutdown_is_skipped_and_its_failures_are_notified(home, files):
    [job] = imported(home, files).jobs.values()
    spec = parse_spec(job.spec)
    assert (spec.max_lateness_seconds, spec.overdue_after_seconds) == (3600, UNLIMITED)
    assert spec.notify
    assert "skipped when over an hour late" in job.remarks[0]


def test_a_shutdown_some_hours_after_boot_does_not_come_at_boot(home):
    batch = imported(home, timer("OnBootSec=8h"))
    assert (batch.jobs, [*batch.timer_retirement.build_commands()]) == ({}, [])
    assert "not imported: it shuts down" in batch.remarks[0]
    assert "A job has no delay after boot" in batch.remarks[0]


def test_a_shutdown_with_a_schedule_does_not_come_at_boot_too(home):
    batch = imported(home, timer("OnCalendar=22:30\n[Unit]\nRequires=a.service"))
    assert "at_boot" not in batch.jobs["a"].spec
    assert "no longer runs at boot" in batch.remarks[1]
