"""The two steps of the release workflow that decide something.

``plan`` prints whether to build, as a step's output. ``publish`` releases the
archives in ``dist``. Both work on the checkout and repository of the workflow.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from bundle import TARGETS, archive_name, write_checksums

from bosssched import __version__

TAG = f"v{__version__}"


def run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False)


def commit_of(name: str) -> str:
    """The commit that a name stands for; empty if there is none."""
    return run(
        "git", "rev-parse", "-q", "--verify", f"{name}^{{commit}}"
    ).stdout.strip()


def is_released() -> bool:
    answer = run("gh", "api", f"repos/{{owner}}/{{repo}}/releases/tags/{TAG}")
    if answer.returncode and "HTTP 404" not in answer.stderr:
        sys.exit(f"cannot tell whether {TAG} is released: {answer.stderr.strip()}")
    return answer.returncode == 0


def plan() -> None:
    ref = os.environ["GITHUB_REF"]
    if ref.startswith("refs/tags/") and ref != f"refs/tags/{TAG}":
        sys.exit(f"{ref} does not match the package's version, {__version__}")
    if is_released():
        print(f"{TAG} is released already, and is never rebuilt", file=sys.stderr)
        print("build=false")
        return
    # GitHub would attach this commit's archives to the tag that is there.
    if commit_of(f"refs/tags/{TAG}") not in ("", commit_of("HEAD")):
        sys.exit(f"{TAG} is another commit; release the tag, or raise the version")
    print("build=true")


def publish() -> None:
    archives = [Path("dist", archive_name(target)) for target in TARGETS.values()]
    if missing := [str(archive) for archive in archives if not archive.is_file()]:
        sys.exit(f"not built: {', '.join(missing)}")
    assets = map(str, [*archives, write_checksums(archives, Path("dist"))])
    # gh keeps the release a draft until every asset is there.
    options = ["--title", TAG, "--target", commit_of("HEAD"), "--generate-notes"]
    sys.exit(subprocess.call(["gh", "release", "create", TAG, *options, *assets]))


if __name__ == "__main__":
    steps = {"plan": plan, "publish": publish}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=steps)
    steps[parser.parse_args().step]()
