"""``apply`` with several files, at a terminal, and with files that are too much."""

import json
import os
import pty
import resource
import sys
from contextlib import contextmanager

import pytest

from tests.e2e.harness import EXECUTABLE, NEVER, run_cli, wait_for

pytestmark = pytest.mark.shared_daemon


def build_table(job_id, keys=""):
    return f'[jobs.{job_id}]\nby_hand = true\ncommand = "true"\n{keys}\n'


def job(job_id, **fields):
    least = {"id": job_id, "name": job_id, "schedule": NEVER, "command": ["true"]}
    return least | fields


def write_files(sandbox, files):
    """Write each file, as JSON unless its content is text, and return the names."""
    for name, content in files.items():
        (sandbox.root / name).parent.mkdir(exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        (sandbox.root / name).write_text(text)
    return list(files)


def get_job_ids(sandbox):
    return [spec["id"] for spec in sandbox.ask("export")]


def get_apply_errors(sandbox, *words):
    """Run an ``apply`` that must fail, and return its error messages."""
    done = sandbox.cli("apply", *words)
    assert done.returncode == 1
    return [line.removeprefix("boss-sched: ") for line in done.stderr.splitlines()]


def test_each_file_has_its_own_defaults_and_directory(daemon):
    daemon.add(id="old")
    daemon.add(id="b", timeout_seconds=5)
    one = 'notify = "off"\n[defaults]\ngroup = "g"\n' + build_table("a", 'cwd = "."')
    two = 'notify = "off"\n' + build_table("b", 'cwd = "."')
    names = write_files(daemon, {"x/1.toml": one, "y/2.toml": two})
    result = daemon.json("apply", *names, "-", "--prune", stdin=json.dumps(job("c")))
    assert (result["added"], result["removed"]) == (["a", "c"], ["old"])
    assert [(spec["cwd"], spec.get("group")) for spec in daemon.ask("export")] == [
        (f"{daemon.root}/y", None),
        (f"{daemon.root}/x", "g"),
        (None, None),
    ]
    assert daemon.ask("notify")["notify"] == "off"


def test_the_faults_of_all_files_are_named_at_once(daemon):
    files = {
        "1.toml": 'notify = "off"\n' + build_table("a") + build_table("b", "cdw = 1"),
        "2.toml": "[jobs",
        "3.toml": 'notify = "desktop"\n' + build_table("c", "timeout = 0"),
        "4.json": [job("a"), job("d", command=[]), 7],
    }
    starts = [
        "1.toml: job 'b': unknown key",
        "2.toml: invalid TOML",
        "notify is set to different values in 1.toml and 3.toml",
        "job 'a' is in both 1.toml and 4.json",
        "cannot read absent",
        "3.toml: job 'c': timeout: ",
        "4.json: job 'd' (number 2): command: ",
        "4.json: job number 3: ",
    ]
    lines = get_apply_errors(daemon, *write_files(daemon, files), "absent")
    assert [a[: len(b)] for a, b in zip(lines, starts, strict=True)] == starts
    assert get_job_ids(daemon) == []


def test_a_file_may_be_given_once(sandbox):
    for words in (["-", "-"], ["-", "/dev/stdin"], ["a.toml", "./a.toml"]):
        done = sandbox.cli("apply", *words)
        assert (done.returncode, "is given twice" in done.stderr) == (2, True)


def test_a_file_with_no_jobs_must_say_so_to_be_pruned_by(daemon):
    daemon.add(id="mine")
    for blank in ("", "# [jobs.mine]", "[defaults]"):
        names = write_files(daemon, {"common": build_table("a"), "host": blank})
        [line] = get_apply_errors(daemon, *names, "--prune", "--yes")
        assert "host has no jobs" in line
        run_cli(daemon, "apply common host")
        assert get_job_ids(daemon) == ["mine", "a"]
    for meant in ("[jobs]", "[]"):
        write_files(daemon, {"host": meant})
        run_cli(daemon, "apply common host --prune")
        assert get_job_ids(daemon) == ["a"]


@contextmanager
def pruning_at_a_terminal(sandbox, words):
    """Start ``apply --prune`` on a terminal, and yield a function to finish it.

    The function types an answer, if given one, and returns the exit code and output.
    """
    write_files(sandbox, {"jobs.toml": build_table("a")})
    keyboard, terminal = pty.openpty()
    line = f'exec "$0" apply --prune {words}'
    with open(keyboard, "r+b", buffering=0) as keys, open(terminal, "rb"):
        os.set_blocking(keyboard, False)
        process = sandbox.spawn(
            ["sh", "-c", line, EXECUTABLE], preexec_fn=lambda: os.login_tty(terminal)
        )
        shown = bytearray()

        def has(condition):
            shown.extend(keys.read(4096) or b"")
            return condition()

        def finish(answer=None, meanwhile=lambda: None):
            if answer is not None:
                wait_for(lambda: has(lambda: b"[y/N]" in shown))
                meanwhile()
                keys.write(answer)
            wait_for(lambda: has(lambda: process.poll() is not None))
            return process.returncode, shown.decode()

        yield finish


@pytest.mark.parametrize("words", ["jobs.toml", "- < jobs.toml"])
def test_prune_asks_and_removes_only_what_was_agreed_to(daemon, words):
    daemon.add(id="tea")
    with pruning_at_a_terminal(daemon, words) as finish:
        code, shown = finish(b"\n")
    assert "Remove 'tea', history included?" in shown
    assert (code, get_job_ids(daemon)) == (1, ["tea"])
    with pruning_at_a_terminal(daemon, words) as finish:
        code, _ = finish(b"y\n", lambda: daemon.add(id="late"))
    assert (code, get_job_ids(daemon)) == (0, ["late", "a"])


def test_a_yes_does_not_apply_to_another_job_with_the_same_id(daemon):
    def replace():
        daemon.ask("remove", id="tea")
        daemon.add("echo new", id="tea")

    daemon.add(id="tea")
    with pruning_at_a_terminal(daemon, "jobs.toml") as finish:
        code, _ = finish(b"y\n", replace)
    assert (code, get_job_ids(daemon)) == (1, ["tea"])


def test_when_prune_does_not_ask(daemon):
    for words in ("--yes", "--json", "< /dev/null", "2> errors", "--dry-run"):
        daemon.add(id="tea")
        with pruning_at_a_terminal(daemon, f"jobs.toml {words}") as finish:
            assert finish()[0] == 0
        assert ("tea" in get_job_ids(daemon)) == (words == "--dry-run")
    daemon.ask("remove", id="tea")
    with pruning_at_a_terminal(daemon, "jobs.toml") as finish:
        assert finish()[0] == 0


def test_an_argument_for_a_shell_draws_a_warning_that_does_not_quote_it(daemon):
    text = '[jobs.a]\nby_hand = true\ncommand = ["ls", "~/hunter2", ">", "x"]'
    [line] = daemon.cli("apply", "-", stdin=text).stderr.splitlines()
    assert "warning: a: command: no shell reads the arguments" in line
    assert "hunter2" not in line


def test_a_large_export_can_be_applied(daemon):
    jobs = [job(f"j{n}", env={"A": "é" * 120_000}) for n in range(50)]
    assert len(daemon.json("apply", "-", stdin=json.dumps(jobs[:25]))["added"]) == 25
    assert len(daemon.json("apply", "-", stdin=json.dumps(jobs[25:]))["added"]) == 25
    again = daemon.json("apply", "-", stdin=run_cli(daemon, "export"))
    assert len(again["unchanged"]) == 50


def repeat_numbered(pattern, count):
    return "".join(map(pattern.format, range(count)))


TOO_MUCH = {
    "key": (lambda: "a." * 20_000 + "a = 1", "line 1: a key has over 16 parts"),
    "header": (lambda: "\n[" + "a . " * 10**6 + "a]", "line 2: a key has over"),
    "quoted": (lambda: '"a\\"".\'#\'.' * 10**5 + "a = 1", "a key has over"),
    "inline": (lambda: 'a = { b = """x"""", ' + "a." * 10**6 + "a = 1 }", "a key has"),
    "blank lines": (lambda: "\n" * 10**6 + "oops", "invalid TOML"),
    "tables": (lambda: repeat_numbered("[a{}.b.c.d]\n", 10**6), "tables and arrays"),
    "objects": (lambda: "[" + "{}," * 10**7 + "{}]", "tables and arrays"),
    "number": (
        lambda: "a = " + "1" * 30_000_000,
        "longer than the size limit for a whole job",
    ),
    "words": (lambda: f"[jobs.a]\ncommand = '{'a ' * 10**7}'", "256 KiB per job"),
    "jobs": (lambda: repeat_numbered("[jobs.a{}]\n", 10_001), "10,000 jobs"),
    "defaults": (
        lambda: (
            f"[defaults]\nname = '{'a' * 200_000}'\n"
            + repeat_numbered(build_table("a{}"), 9000)
        ),
        "over the limit of 32 MiB",
    ),
}


@pytest.mark.parametrize("kind", TOO_MUCH)
def test_a_file_that_is_too_much_is_refused_in_one_line(sandbox, kind):
    def limit_memory():
        if sys.platform == "linux":  # macOS does not take this limit.
            resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    make, cause = TOO_MUCH[kind]
    argv = [EXECUTABLE, "apply", *write_files(sandbox, {"jobs": make()})]
    process = sandbox.spawn(argv, preexec_fn=limit_memory)
    assert process.wait(60) == 1
    [line] = sandbox.log.splitlines()
    assert line.startswith("boss-sched: jobs: ")
    assert cause in line


def test_the_size_limit_is_for_all_files_together(sandbox):
    names = write_files(sandbox, dict.fromkeys("abc", " " * (17 << 20)))
    [line] = get_apply_errors(sandbox, *names)
    assert line.startswith("b: the jobs are over the limit of 32 MiB")


FOLLOWER = '[jobs.b]\nafter = "a"\ncommand = "true"\n'


def test_a_job_may_follow_one_in_a_later_file(daemon):
    names = write_files(daemon, {"1.toml": FOLLOWER, "2.toml": build_table("a")})
    assert get_apply_errors(daemon, "1.toml") == [
        "1.toml: job 'b': after: no such job 'a'"
    ]
    assert daemon.json("apply", *names)["added"] == ["b", "a"]
    assert daemon.cli("update", "a", "--timeout", "5", "--test-run").returncode == 0
    record = daemon.json("run-now", "a", "--wait")
    assert [run["slot"] for run in daemon.history("b", at_least=1)] == [
        record["finished_at"]
    ]
    assert "after a" in daemon.cli("list").stdout
    assert "after the next success of a" in daemon.cli("show", "b").stdout


def test_a_bad_upstream_job_is_not_blamed_on_its_follower(daemon):
    names = write_files(daemon, {"1.toml": FOLLOWER + build_table("a", "cdw = 1")})
    [fault] = get_apply_errors(daemon, *names)
    assert fault.startswith("1.toml: job 'a': unknown key")
