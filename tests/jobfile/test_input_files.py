import pytest

from bosssched.errors import SchedulerError
from bosssched.jobfile import input_files


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    file = tmp_path / "jobs"
    file.write_text('name = "café"\n', encoding)
    assert input_files.read_text(str(file)) == 'name = "café"\n'


@pytest.mark.parametrize(
    "text", ['{"a": 1}', " [\r\n {}]", "[]", "# a\n[{}]", "// a\n{}"]
)
def test_json_is_recognised_by_its_start(text):
    assert input_files.is_json(text)


@pytest.mark.parametrize("text", ["[jobs.a]", "# {a}\n[ jobs.a ]", "notify = []", "#"])
def test_toml_is_not_taken_for_json(text):
    assert not input_files.is_json(text)


@pytest.mark.parametrize(
    "content, cause",
    [
        (b" \n", "is empty"),
        (b'{\n "name": oops}', "line 2, column 10"),
        (b'{\n"name": "caf\xe9"}', "line 2 is not valid UTF-8"),
        (b'{"name": "a", "name": "b"}', "'name' is given twice"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[{}]", "a list of jobs, use 'apply'"),
        (b"[jobs.a]", "for a TOML file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(cli, tmp_path, content, cause):
    file = tmp_path / "job.json"
    file.write_bytes(content)
    error = cli("add", "--file", file).stderr
    assert str(file) in error
    assert cause in error


def test_nan_is_left_for_the_daemon_to_name():
    assert list(input_files.parse_json_file('{"timeout_seconds": NaN}', "-")) == [
        "timeout_seconds"
    ]


def test_an_endless_file_is_refused():
    with pytest.raises(SchedulerError, match="over the limit of 32 MiB"):
        input_files.read_text("/dev/zero")
