import sys

import pytest
from rich.cells import cell_len

from bosssched.cli.relay import Relay
from bosssched.cli.screen import Row, print_fields, print_table, styled
from bosssched.cli.show import Story
from bosssched.cli.tables import print_jobs, print_records
from bosssched.core.job import Due
from bosssched.core.record import Status, Trigger
from tests.cli.samples import HOUR, NOW, cron, job, record, running

HOSTILE = "[red]a\x1b[2J\u202e"


@pytest.fixture
def screen(capsys, monkeypatch, noon_in_berlin):
    """Gives the lines printed so far on 80 columns."""
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    return lambda: capsys.readouterr().out.splitlines()


def test_list_has_the_next_run_the_last_status_and_any_trouble(screen):
    print_jobs(
        [
            job(id="disk-report", name="Disk Report"),
            job(name="毎週", enabled=False).with_state(
                last_status=Status.TIMEOUT, disabled_reason="auto-disabled after 5"
            ),
            job().with_state(
                running=running(), consecutive_failures=1, consecutive_skips=3
            ),
        ]
    )
    assert screen() == [
        "ID           NEXT RUN                  LAST RUN  SCHEDULE",
        "disk-report  2027-03-01 13:00 (in 1h)  -         @hourly",
        "j            auto-disabled             timeout   @hourly",
        "  毎週",
        "  auto-disabled after 5",
        "j            2027-03-01 13:00 (in 1h)  running   @hourly",
        "  1 failure in a row",
        "  3 skips in a row: too late",
    ]


def test_a_table_fits_80_columns_and_cuts_nothing(screen):
    long_id, expr = "x" * 70, "0 1,2,3,5,6,7,9,10,11,13,15,17,19,21 * * mon-fri"
    print_jobs([job(), job(id=long_id, name="点検 " * 40, schedule=cron(expr))])
    lines = screen()
    assert max(map(cell_len, lines)) <= 80
    assert lines[1] == "j   2027-03-01 13:00 (in 1h)  -         @hourly"
    assert long_id in lines
    assert any(line.endswith(expr) for line in lines)


def test_full_history_explains_each_run_and_shows_its_output(screen):
    late = {"trigger": Trigger.CATCH_UP, "started_at": NOW + HOUR, "missed_slots": 3}
    output = {"stdout": "a\r\nb\rc\n", "stderr": "oops"}
    failure = record("failed", exit_code=3, duration_seconds=2.0, **late, **output)
    print_records([failure], of_all_jobs=False, full=True)
    assert screen()[1:] == [
        "2027-03-01 13:00:00  failed  2s    catch_up  r1",
        "  failed, exit 3",
        "  for the slot of 2027-03-01 12:00, the latest of 3",
        "  | a",
        r"  | b\rc",
        "  | --- stderr ---",
        "  | oops",
    ]


def test_users_text_stays_text(screen):
    print_table(["A", "B"], [Row([HOSTILE, HOSTILE], [HOSTILE], [HOSTILE])])
    print_fields([("label", HOSTILE), ("", styled(HOSTILE, None))])
    assert "".join(screen()).count(r"[red]a\x1b[2J\u202e") == 6


@pytest.mark.parametrize(
    "terminal, variable, coloured",
    [(True, "OTHER", True), (True, "NO_COLOR", False), (False, "FORCE_COLOR", False)],
)
def test_colour_is_for_terminals(screen, monkeypatch, terminal, variable, coloured):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv(variable, "1")
    print_fields([("status", styled("failed", Status.FAILED))])
    assert ("\x1b[" in screen()[0]) == coloured


@pytest.mark.parametrize(
    "terminal, shown", [(True, "1%\n\\x1b[2J\nend\n"), (False, "1%\r\x1b[2J\nend\n")]
)
def test_output_is_disarmed_for_a_terminal_only(capsys, monkeypatch, terminal, shown):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    relay = Relay()
    relay.write("stdout", "1%\r\x1b[2J")
    relay.conclude("stdout", "end")
    assert capsys.readouterr().out == shown


@pytest.mark.parametrize(
    "subject, records, sentence",
    [
        (job(), [], "No slot has come yet"),
        (job(), [record()], "The slot of 2027-03-01 12:00 ran on time: success."),
        (
            job(),
            [record(trigger=Trigger.CATCH_UP, started_at=NOW + HOUR, missed_slots=2)],
            "ran 1h late, to catch up on 2 slots",
        ),
        (job(), [record("skipped", detail="skipped: too late")], "was skipped: too"),
        (job(), [record(dropped_slots=2)], "was live through 2 slots"),
        (job().with_state(running=running()), [], "is running now"),
        (job().with_state(running=running(dropped_slots=1)), [], "was dropped"),
        (job().with_state(owed=Due(NOW, 1)), [], "waits for its turn"),
        (job(enabled=False), [record()], "ran on time"),
        (job(enabled=False), [record(slot=NOW - HOUR)], "because it is disabled"),
    ],
)
def test_show_says_what_became_of_the_last_slot(screen, subject, records, sentence):
    assert sentence in Story(subject, records).last_slot


def test_show_sums_up_the_runs_and_keeps_variables_values_to_itself(screen):
    records = [record(duration_seconds=each) for each in (1.0, 2.0, 60.0)]
    records.insert(1, record("failed", stderr="\n".join("abcdefg")))
    story = Story(job(env={"TOKEN": "secret"}), records)
    print_fields([*story.definition(), *story.standing()])
    text = " ".join(" ".join(screen()).split())
    assert "sets TOKEN limits" in text
    assert "recent .F.. " in text
    assert "usually takes 2s" in text
    assert text.endswith("ago) | c | d | e | f | g")
