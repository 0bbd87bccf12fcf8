"""The launcher, carrying a tree whose program is a shell that runs its arguments."""

import os
import resource
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

only_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be any user")

USER, OTHER = 54321, 54322
PROGRAM = '#!/bin/sh\ntree="${0%/*}"\neval "$1"\n'
VERSION = 'cat "$tree/data/link"'


@pytest.fixture(scope="module")
def build(bundle, tmp_path_factory):
    def build(number, *flags):
        directory = tmp_path_factory.mktemp("version")
        data = directory / "tree/data"
        data.mkdir(parents=True)
        (data / "version").write_text(f"{number}\n")
        (data / "link").symlink_to("version")
        (data / "bytes").write_bytes(bytes(range(256)) * 1000)
        (data / "empty").touch()
        (directory / "tree/boss-sched").write_text(PROGRAM)
        bundle["link"](directory / "tree", directory / "boss-sched", *flags)
        return directory / "boss-sched"

    return build


@pytest.fixture(scope="module")
def versions(build):
    return [build(number) for number in range(4)]


@pytest.fixture
def launcher(versions):
    return versions[0]


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    return tmp_path / ".local/share/boss-sched"


@pytest.fixture
def start():
    """Start a launcher that prints its version, and again when its input ends."""

    def start(launcher):
        script = f"{VERSION}; read line; {VERSION}"
        process = Popen([launcher, script], stdin=PIPE, stdout=PIPE, text=True)
        return stack.enter_context(process)

    with ExitStack() as stack:
        yield start


def run(launcher, script=VERSION, **options):
    return subprocess.check_output([launcher, script], text=True, **options).strip()


def get_error_line(launcher, **options):
    result = subprocess.run([launcher, VERSION], capture_output=True, **options)
    assert (result.returncode, result.stdout) == (1, b"")
    [line] = result.stderr.decode().splitlines()
    assert line.startswith("boss-sched: ")
    return line


def get_unpacked_versions(store):
    return {int((tree / "data/version").read_text()) for tree in store.iterdir()}


def age_trees(store):
    """Let a minute pass since each tree was unpacked."""
    for tree in store.iterdir():
        os.utime(tree, (0, tree.stat().st_mtime - 60))


def test_the_tree_is_unpacked_whole_and_once(bundle, launcher, store):
    run(launcher, ':> "$tree/mark"')
    run(launcher, 'rm "$tree/mark"')
    [tree] = store.iterdir()
    assert bundle["pack"](tree) == bundle["pack"](launcher.with_name("tree"))


def test_the_started_process_becomes_the_program(launcher):
    with Popen([launcher, "echo $$; exit 7"], stdout=PIPE) as process:
        assert int(process.stdout.read()) == process.pid
    assert process.returncode == 7


@pytest.mark.parametrize("umask", [0o000, 0o027, 0o777])
def test_the_store_is_private_and_the_umask_is_the_callers(launcher, store, umask):
    assert int(run(launcher, "umask", umask=umask), 8) == umask
    modes = {path.stat().st_mode & 0o777 for path in [store, *store.rglob("*")]}
    assert modes == {0o700}


def test_a_closed_standard_stream_stays_closed(launcher):
    script = "{ true 9<&0; } 2>/dev/null || echo closed"
    assert run(launcher, script, preexec_fn=lambda: os.close(0)) == "closed"


def test_the_program_learns_the_launchers_resolved_path(launcher, tmp_path):
    (tmp_path / "link").symlink_to(launcher)
    path = run(
        "link",
        'echo "$_BOSS_SCHED_LAUNCHER"',
        env={"HOME": str(tmp_path), "PATH": str(tmp_path)},
    )
    assert path == str(launcher.resolve())


def test_only_an_absolute_xdg_data_home_counts(launcher, store, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", f"{tmp_path}/my data")
    assert run(launcher, 'echo "$tree"').startswith(f"{tmp_path}/my data/boss-sched/")
    monkeypatch.setenv("XDG_DATA_HOME", "relative")
    assert run(launcher, 'echo "$tree"').startswith(f"{store}/")


def test_many_first_starts_at_once_share_one_tree(launcher, store, start):
    processes = [start(launcher) for _ in range(12)]
    assert {process.communicate()[0] for process in processes} == {"0\n0\n"}
    assert len(os.listdir(store)) == 1


def test_versions_that_prune_each_other_all_run(versions, start):
    for _ in range(10):
        processes = [start(launcher) for launcher in versions]
        outputs = [process.communicate()[0] for process in processes]
        assert outputs == ["0\n0\n", "1\n1\n", "2\n2\n", "3\n3\n"]


def test_unused_trees_are_pruned_but_for_the_newest(versions, store):
    for launcher in versions:
        run(launcher)
        age_trees(store)
    assert get_unpacked_versions(store) == {2, 3}


def test_a_tree_is_kept_for_as_long_as_a_process_uses_it(versions, store, start):
    live = start(versions[0])
    live.stdout.readline()
    for launcher in versions[1:]:
        age_trees(store)
        run(launcher)
    assert get_unpacked_versions(store) == {0, 2, 3}
    live.kill()
    live.wait()
    age_trees(store)
    run(versions[1])
    assert get_unpacked_versions(store) == {1, 3}


def test_renaming_a_new_version_over_a_running_one(versions, tmp_path, start):
    installed = shutil.copy(versions[0], tmp_path)
    live = start(installed)
    live.stdout.readline()
    os.rename(shutil.copy(versions[1], tmp_path / "new"), installed)
    assert run(installed) == "1"
    assert live.communicate()[0] == "0\n"


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))


def test_a_death_while_unpacking_is_cleared_by_the_next_start(launcher, store):
    assert subprocess.call([launcher], preexec_fn=limit_file_size) == -signal.SIGXFSZ
    assert os.listdir(store) == [".scratch"]
    assert run(launcher) == "0"
    assert len(os.listdir(store)) == 1


def test_a_failed_write_is_reported_and_leaves_nothing(launcher, store):
    # Python ignores SIGXFSZ, which turns it into an error.
    line = get_error_line(launcher, preexec_fn=limit_file_size, restore_signals=False)
    assert str(store) in line and line.endswith("File too large")
    assert os.listdir(store) == []


def test_a_store_that_cannot_be_made_names_the_way_out(launcher, tmp_path):
    (tmp_path / ".local").touch()
    assert "XDG_DATA_HOME" in get_error_line(launcher)


def test_a_store_that_others_can_write_to_is_closed_and_used(launcher, store):
    store.mkdir(parents=True)
    store.chmod(0o775)
    assert run(launcher, umask=0o002) == "0"
    assert store.stat().st_mode & 0o777 == 0o700


def open_to_the_group(path):
    path.chmod(0o770)


def replace_with_a_link(path):
    path.symlink_to(path.rename(path.parents[1] / "elsewhere"))


def give_away(path):
    os.chown(path, OTHER, OTHER)


@pytest.mark.parametrize(
    "spoil",
    [open_to_the_group, replace_with_a_link, pytest.param(give_away, marks=only_root)],
)
def test_a_tree_that_another_may_have_changed_is_never_run(launcher, store, spoil):
    run(launcher, 'echo changed > "$tree/data/version"')
    [tree] = store.iterdir()
    spoil(tree)
    assert [run(launcher), run(launcher)] == ["0", "0"]
    assert len(os.listdir(store)) == 2


@pytest.fixture
def machine(build):
    """A directory with a launcher, and the homes of root and of a user."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        machine = Path(directory).resolve()
        machine.chmod(0o755)
        for name in ["root", "user"]:
            (machine / name).mkdir()
        os.chown(machine / "user", USER, USER)
        (machine / "passwd.c").write_text(
            "#include <pwd.h>\n"
            f'static struct passwd root = {{.pw_dir = "{machine}/root"}};\n'
            "struct passwd *getpwuid(uid_t uid) { return uid ? 0 : &root; }\n"
        )
        shutil.copy(build(0, str(machine / "passwd.c")), machine)
        yield machine


def find_store(machine, uid, **variables):
    """Where *uid* unpacks, given the user's HOME."""
    env = {"HOME": str(machine / "user"), **variables}
    tree = run(machine / "boss-sched", 'echo "$tree"', env=env, user=uid, cwd="/")
    return str(Path(tree).parent.relative_to(machine))


@only_root
@pytest.mark.parametrize("data", ["", "{}/user/.local/share"])
def test_under_sudo_root_keeps_out_of_the_users_home(machine, data):
    data = {"XDG_DATA_HOME": data.format(machine)}
    assert find_store(machine, 0, **data) == "root/.local/share/boss-sched"
    assert os.listdir(machine / "user") == []
    assert find_store(machine, USER, **data) == "user/.local/share/boss-sched"
    assert find_store(machine, 0, **data) == "root/.local/share/boss-sched"


@only_root
@pytest.mark.parametrize("taken", [".local", ".local/share/boss-sched"])
def test_a_user_gets_round_a_directory_that_root_has_taken(machine, taken):
    find_store(machine, USER)
    os.chown(machine / "user" / taken, 0, 0)
    assert find_store(machine, USER) == "user/.boss-sched-unpacked"
    assert find_store(machine, 0) == "root/.local/share/boss-sched"


@only_root
def test_with_no_place_of_its_own_it_names_the_way_out(machine):
    env = {"HOME": str(machine / "user")}
    assert "XDG_DATA_HOME" in get_error_line(
        machine / "boss-sched", env=env, user=OTHER
    )
