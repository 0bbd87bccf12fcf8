"""Builds the single-file executable for this machine, and its release archive.

PyInstaller builds a directory, the "tree". The tree is packed into a payload, which is
compiled into launcher.c.
"""

import hashlib
import os
import platform
import shlex
import subprocess
import sys
import tarfile
from collections.abc import Iterable
from pathlib import Path

from bosssched import __version__

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"
DIST = HERE.parent / "dist"
TARGETS = {
    ("darwin", "arm64"): "aarch64-apple-darwin",
    ("darwin", "x86_64"): "x86_64-apple-darwin",
    ("linux", "aarch64"): "aarch64-unknown-linux-gnu",
    ("linux", "x86_64"): "x86_64-unknown-linux-gnu",
}


def archive_name(target: str) -> str:
    return f"boss-sched-{__version__}-{target}.tar.gz"


def build_tree() -> Path:
    """Gather Python, the package and its dependencies in one directory."""
    command = [sys.executable, "-m", "PyInstaller", "--noconfirm", "--clean"]
    path_options = [f"--workpath={BUILD / 'work'}", f"--distpath={BUILD}"]
    subprocess.run(
        [*command, "--log-level=WARN", *path_options, HERE / "tree.spec"], check=True
    )
    return BUILD / "tree"


def pack(tree: Path) -> bytes:
    """Serialize *tree* as the payload that ``unpack`` in launcher.c reads.

    Each directory comes before its contents.
    """
    records = []
    for path in sorted(tree.rglob("*")):
        if path.is_symlink():
            kind, content = b"l", bytes(path.readlink())
        elif path.is_dir():
            kind, content = b"d", b""
        else:
            kind, content = b"f", path.read_bytes()
        name = bytes(path.relative_to(tree))
        records.append(b"%s%s\0%d\0%s\0" % (kind, name, len(content), content))
    return b"".join(records) + b"\0"


def link(tree: Path, executable: Path, *flags: str) -> None:
    """Compile launcher.c into *executable*, with *tree* as its payload."""
    payload = pack(tree)
    executable.with_name("payload").write_bytes(payload)
    subprocess.run(
        [
            *shlex.split(os.environ.get("CC", "cc")),
            *("-std=gnu11", "-O2", "-Wall", "-Wextra", *flags),
            '-DPAYLOAD_FILE="payload"',
            f'-DTREE_NAME="{__version__}-{hashlib.sha256(payload).hexdigest()[:16]}"',
            *("-o", executable.name, str(HERE / "launcher.c")),
        ],
        cwd=executable.parent,
        check=True,
    )


def write_archive(executable: Path, archive: Path) -> None:
    """Write a .tar.gz that contains only *executable*, named boss-sched."""
    member = tarfile.TarInfo("boss-sched")
    member.mode = 0o755
    member.size = executable.stat().st_size
    member.mtime = int(executable.stat().st_mtime)
    with tarfile.open(archive, "w:gz") as tar, executable.open("rb") as content:
        tar.addfile(member, content)


def write_checksums(archives: Iterable[Path], directory: Path) -> Path:
    """Write SHA256SUMS for *archives* in *directory*, and return its path."""
    checksums = directory / "SHA256SUMS"
    checksums.write_text(
        "".join(
            f"{hashlib.sha256(archive.read_bytes()).hexdigest()}  {archive.name}\n"
            for archive in sorted(archives)
        )
    )
    return checksums


def main() -> None:
    target = TARGETS.get((sys.platform, platform.machine()))
    if target is None:
        sys.exit(f"there is no release target for {sys.platform} {platform.machine()}")
    executable, archive = BUILD / "boss-sched", DIST / archive_name(target)
    link(build_tree(), executable)
    DIST.mkdir(exist_ok=True)
    write_archive(executable, archive)
    write_checksums([archive], DIST)
    print(archive)


if __name__ == "__main__":
    main()
