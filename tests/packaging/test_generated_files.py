"""The man page and the schemas are up to date, and are in the wheel."""

import subprocess
import sys
import tarfile
import zipfile

from bosssched import __version__
from tests.packaging.conftest import PACKAGING

ROOT = PACKAGING.parent


def test_the_committed_files_are_up_to_date(tmp_path):
    subprocess.run([sys.executable, PACKAGING / "generate.py", tmp_path], check=True)
    paths = [file.relative_to(tmp_path) for file in tmp_path.glob("*/*")]
    assert paths
    outdated = [
        str(path)
        for path in paths
        if (ROOT / path).read_text() != (tmp_path / path).read_text()
    ]
    assert not outdated, "run 'make generate', and commit what it changes"


def build(target, source, destination):
    """Build an sdist or a wheel from the directory *source*, and return its path."""
    command = [sys.executable, "-m", "hatchling", "build", "--target", target]
    subprocess.run([*command, "--directory", destination], cwd=source, check=True)
    [archive] = destination.iterdir()
    return archive


def test_a_wheel_that_is_built_from_the_sdist_has_them(tmp_path):
    name = f"boss_sched-{__version__}"
    with tarfile.open(build("sdist", ROOT, tmp_path / "sdist")) as sdist:
        sdist.extraction_filter = lambda member, _: member  # We have just built it.
        sdist.extractall(tmp_path)
    wheel_path = build("wheel", tmp_path / name, tmp_path / "wheel")
    with zipfile.ZipFile(wheel_path) as wheel:
        data_files = {path for path in wheel.namelist() if ".data/" in path}
    assert data_files == {
        f"{name}.data/data/share/man/man1/boss-sched.1",
        f"{name}.data/data/share/doc/boss-sched/json-jobs.schema.json",
        f"{name}.data/data/share/doc/boss-sched/toml-jobs.schema.json",
    }
