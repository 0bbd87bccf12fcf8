import shlex

import pytest

from bosssched.model.shell_words import has_shell_syntax


@pytest.mark.parametrize(
    "line",
    [
        *("dump > out", "dump >>out", "dump 2>&1", "ls -l | wc", "a && b", "a &"),
        *("rsync -avc ~/Pictures /mnt", "rsync -e ssh ~/Pictures host:"),
        *("test -d ~/disk", "du $HOME/x", "rm -f /tmp/*.log", "grep a file > out"),
        *("~/bin/backup.sh > log", "bash backup.sh > log", "nice ~/bin/backup"),
    ],
)
def test_what_only_a_shell_would_read_is_spotted(line):
    assert has_shell_syntax(shlex.split(line))


@pytest.mark.parametrize(
    "line",
    [
        *("~/bin/backup now", "sh -c '~/bin/a > log'", "nice /bin/bash -lc ~/bin/a"),
        *("sh -e -c -- '> log'", "flock lock -c ~/bin/a", "ssh host ls ~/x > out"),
        *("find . -exec rm {} ;", "find / -path /proc/* -prune", "rsync a host:~/b"),
        *("restic backup --exclude /home/*/tmp", "sed /^a.*b/d file", "expr 2 > 1"),
        *("cut -d | -f 1", "tr | ,", "grep -c > file", "say '> Tea is ready'", ""),
    ],
)
def test_shell_characters_that_are_used_on_purpose_are_not_spotted(line):
    assert not has_shell_syntax(shlex.split(line))


def test_a_long_word_is_read_once():
    for word in ("/" + "*" * 10**6 + " ", "-" + "c" * 10**6 + " "):
        assert not has_shell_syntax(["sh", word, "/*/ "])
