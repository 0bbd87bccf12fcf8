"""The release's archives, and its steps against a real repository and a fake gh."""

import hashlib
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from bosssched import __version__
from tests.packaging.conftest import PACKAGING

TAG = f"v{__version__}"
ARCHIVES = [
    f"dist/boss-sched-{__version__}-{target}.tar.gz"
    for target in [
        "aarch64-apple-darwin",
        "aarch64-unknown-linux-gnu",
        "x86_64-apple-darwin",
        "x86_64-unknown-linux-gnu",
    ]
]
FAKE_GH = """#!/bin/sh
printf '%s\\n' "$@" > gh-arguments
[ "$HTTP_STATUS" = 200 ] || { echo "gh: Failed (HTTP $HTTP_STATUS)" >&2; exit 1; }
"""


def git(*words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *words], text=True).strip()


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    Path("gh").write_text(FAKE_GH)
    Path("gh").chmod(0o755)
    Path("dist").mkdir()
    git("init")
    git("commit", "--allow-empty", "-m", "First")


def run_step(name, ref="refs/heads/main", http_status=404):
    return subprocess.run(
        [sys.executable, PACKAGING / "release.py", name],
        env=os.environ | {"GITHUB_REF": ref, "HTTP_STATUS": str(http_status)},
        capture_output=True,
        text=True,
    )


def get_error(result):
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def test_the_versions_tag_is_built():
    git("tag", "--annotate", "-m", "Release", TAG)
    assert run_step("plan", f"refs/tags/{TAG}").stdout == "build=true\n"


def test_a_dispatch_needs_no_tag():
    assert run_step("plan").stdout == "build=true\n"


def test_another_tag_is_refused():
    assert "does not match" in get_error(run_step("plan", f"refs/tags/{TAG}.1"))


def test_a_dispatch_is_refused_if_the_tag_is_another_commit():
    git("tag", TAG)
    git("commit", "--allow-empty", "-m", "Second")
    assert "another commit" in get_error(run_step("plan"))


def test_a_released_version_is_never_rebuilt():
    result = run_step("plan", http_status=200)
    assert (result.returncode, result.stdout) == (0, "build=false\n")
    assert f"/releases/tags/{TAG}\n" in Path("gh-arguments").read_text()


def test_an_outage_is_not_taken_for_a_missing_release():
    assert "HTTP 502" in get_error(run_step("plan", http_status=502))


def test_this_commit_is_published_with_four_archives_and_their_checksums():
    checksums = ""
    for archive in map(Path, ARCHIVES):
        archive.write_text(archive.name)
        checksums += f"{hashlib.sha256(archive.read_bytes()).hexdigest()}  "
        checksums += f"{archive.name}\n"
    assert run_step("publish", http_status=200).returncode == 0
    words = Path("gh-arguments").read_text().split()
    assert words[:3] == ["release", "create", TAG]
    assert words[words.index("--target") + 1] == git("rev-parse", "HEAD")
    assert sorted(words[-5:]) == ["dist/SHA256SUMS", *ARCHIVES]
    assert Path("dist/SHA256SUMS").read_text() == checksums
    assert run_step("publish", http_status=422).returncode == 1


def test_nothing_is_published_while_an_archive_is_missing():
    for archive in ARCHIVES[1:]:
        Path(archive).touch()
    assert ARCHIVES[0] in get_error(run_step("publish", http_status=200))
    assert not Path("gh-arguments").exists()


def test_an_archive_holds_the_executable_alone(bundle):
    Path("built").write_bytes(b"program")
    bundle["write_archive"](Path("built"), Path(ARCHIVES[0]))
    with tarfile.open(ARCHIVES[0], "r:gz") as archive:
        [member] = archive.getmembers()
        assert (member.name, member.mode) == ("boss-sched", 0o755)
        assert archive.extractfile(member).read() == b"program"
