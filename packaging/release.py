"""The two steps of the GitHub release workflow that make decisions.

``plan`` prints whether to build, as a step's output. ``publish`` releases the archives
in ``dist``. Both work on the checkout and repository of the workflow.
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


def resolve_commit(name: str) -> str:
    """Return the hash of the commit that a git ref names, or "" if there is none."""
    return run(
        "git", "rev-parse", "-q", "--verify", f"{name}^{{commit}}"
    ).stdout.strip()


def is_released() -> bool:
    """Return whether GitHub has a release of this version. Exit if it can't say."""
    response = run("gh", "api", f"repos/{{owner}}/{{repo}}/releases/tags/{TAG}")
    if response.returncode and "HTTP 404" not in response.stderr:
        sys.exit(f"cannot tell whether {TAG} is released: {response.stderr.strip()}")
    return response.returncode == 0


def plan() -> None:
    """Print "build=true" or "build=false", or exit if the tag is wrong."""
    ref = os.environ["GITHUB_REF"]
    if ref.startswith("refs/tags/") and ref != f"refs/tags/{TAG}":
        sys.exit(f"{ref} does not match the package's version, {__version__}")
    if is_released():
        print(f"{TAG} is released already, and is never rebuilt", file=sys.stderr)
        print("build=false")
        return
    # If the tag exists on another commit, GitHub would attach this build to that tag.
    if resolve_commit(f"refs/tags/{TAG}") not in ("", resolve_commit("HEAD")):
        sys.exit(f"{TAG} is another commit; release the tag, or raise the version")
    print("build=true")


def publish() -> None:
    """Create the GitHub release, with every target's archive and their checksums."""
    archives = [Path("dist", archive_name(target)) for target in TARGETS.values()]
    if missing := [str(archive) for archive in archives if not archive.is_file()]:
        sys.exit(f"not built: {', '.join(missing)}")
    assets = map(str, [*archives, write_checksums(archives, Path("dist"))])
    # gh keeps the release a draft until every asset is there.
    options = ["--title", TAG, "--target", resolve_commit("HEAD"), "--generate-notes"]
    sys.exit(subprocess.call(["gh", "release", "create", TAG, *options, *assets]))


if __name__ == "__main__":
    steps = {"plan": plan, "publish": publish}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=steps)
    steps[parser.parse_args().step]()
