import subprocess

import pytest

from bosssched.importers.crontab.mail import can_print_output
from tests.importers.crontab.test_lines import read


def find_mail_remarks(text):
    results = read(text)
    remarks = results.remarks + results.general_remarks
    return [remark for remark in remarks if "mailed" in remark or "MAILTO" in remark]


@pytest.mark.parametrize(
    "text, lines_and_recipients",
    [
        ("0 3 * * * echo disk nearly full", "line 1 of tab to you"),
        ("@daily a\n@daily b >log 2>&1\n@daily c >log", "lines 1, 3 of tab to you"),
        ("MAILTO=me@a.org\n@daily a\n@daily b", "lines 2, 3 of tab to 'me@a.org'"),
        ("@daily a\nMAILTO=ops\n@daily b", "lines 1, 3 of tab to you or 'ops'"),
        ("@daily a\nMAILTO=''\n@daily b", "line 1 of tab to you"),
        ("MAILTO=\n@daily a\nMAILTO=ops\n@daily b", "line 4 of tab to 'ops'"),
        ("@daily -n a\n@daily -q b", "line 2 of tab to you"),
        ("@reboot cat%input >log 2>&1", "line 1 of tab to you"),
    ],
)
def test_a_crontab_gets_one_remark_about_its_mail(text, lines_and_recipients):
    [remark] = find_mail_remarks(text)
    assert remark.startswith(f"cron mailed any output of {lines_and_recipients}, but ")


@pytest.mark.parametrize(
    "text",
    [
        'MAILTO=""\n@daily a',
        "MAILTO=me\n@daily a >/dev/null 2>&1\n@daily cd /srv && b &>>log",
        "@daily a 2>&1 | /usr/bin/logger -t a",
        "@daily -n a\n@daily -qn b",
        "MAILTO=me",
        "99 * * * * a",
    ],
)
def test_a_crontab_that_mailed_nothing_gets_no_remark_about_mail(text):
    assert find_mail_remarks(text) == []


def test_the_remark_is_printed_once_and_says_how_to_be_notified(cli, home):
    (home / "tab").write_text("@daily echo a\n@daily echo b")
    done = cli("import", home / "tab")
    for output in (done.stderr, done.stdout.replace("\n#", "")):
        for words in (
            *("mailed any output", "notified when a job fails", "boss-sched logs ID"),
            *("on_success", "$BOSS_SCHED_STDOUT_FILE", "$BOSS_SCHED_STDERR_FILE"),
            "Show a job's output on the desktop",
        ):
            assert output.count(words) == 1, words


@pytest.mark.parametrize(
    "script",
    [
        *("say", "say >log", "say 2>log", "say 2>&1", "say >&2", "say 2>&1 >log"),
        *("say >log 2>&1", "say>>log 2>>errors", "say 2>log 1>&2", "say &>log"),
        *("say &>> log", "say >& log", "say >|log 2>&-", '>"a log" 2>&1 say'),
        *("say >/dev/stderr 2>log", "say 2>log >/dev/stderr", "say a2>log 2>&1"),
        *("say '>log 2>&1'", "say # >log 2>&1", "say >log-$(date +%F) 2>&1 &"),
        *("say; say >log 2>&1", "say >log 2>&1 && say", "say &>log; say &>log"),
        *("(say; say) >log 2>&1", "{ say; say; } >log", "exec >log 2>&1; say; say"),
        *("exec >log; say", "exec say", "say | cat >log 2>&1", "say 2>&1 | tee log"),
        *("say 2>&1 | cat >log 2>&1", "say |& cat &>log", "A=b say", "A=b; say &>log"),
        *("cd . && say >log 2>&1", "! [ -e no ] && sleep 0 && say >log 2>&1"),
    ],
)
def test_output_is_found_where_a_shell_leaves_some(script, home, stand_in):
    stand_in("say", "echo out; echo error >&2")
    done = subprocess.run(
        ["bash", "-c", script],
        env={"PATH": f"{home}/bin:/usr/bin:/bin"},
        cwd=home,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if b"syntax error" in done.stderr:
        pytest.skip("macOS's bash is too old for '|&' and '&>>'")
    assert can_print_output(script) == bool(done.stdout + done.stderr)
