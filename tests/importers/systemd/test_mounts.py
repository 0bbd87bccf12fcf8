import pytest

from bosssched.importers.shared.results import ImportResults
from bosssched.importers.sources import import_files

STARTED = "systemd started data.mount for this job, and nothing does that now. "
ADVICE = (
    ". To mount it before each run, make the job's wait_for command run: "
    "systemctl --user start data.mount"
)
WAIT_FOR_DATA = ["mountpoint", "-q", "/data"]


def import_job(folder, settings, other_files=("data.mount",)):
    """Import a timer whose service has *settings*, with *other_files* beside it."""
    files = dict.fromkeys(other_files, "[Mount]") | {
        "a.timer": "[Timer]\nOnCalendar=daily",
        "a.service": f"[Service]\nExecStart=/a\n[Unit]\n{settings}",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    import_files(results := ImportResults("UTC"), [str(folder / "a.timer")], False)
    return results.jobs["a"]


@pytest.mark.parametrize(
    "settings",
    [
        "Requires=data.mount\nAfter=data.mount",
        "BindsTo=data.mount",
        "Wants=data.mount\nRequisite=data.mount",
        "RequiresMountsFor=/data",
        'RequiresMountsFor="/data/my photos" /data/%N',
    ],
)
def test_a_required_mount_is_waited_for_and_no_longer_started(tmp_path, settings):
    job = import_job(tmp_path, settings)
    assert job.remarks == [f"{STARTED}While /data is not mounted, a run waits{ADVICE}"]
    assert (job.spec["wait_for"], job.minor_settings) == (WAIT_FOR_DATA, [])


@pytest.mark.parametrize(
    "settings", ["Wants=data.mount", "Upholds=data.mount", "WantsMountsFor=/data/a"]
)
def test_a_wanted_mount_is_neither_waited_for_nor_started(tmp_path, settings):
    job = import_job(tmp_path, settings)
    assert job.remarks == [
        f"{STARTED}The job runs even if /data is not mounted{ADVICE}"
    ]
    assert "wait_for" not in job.spec


@pytest.mark.parametrize(
    "settings, links",
    [("[Service]\nWorkingDirectory=/data/a", []), ("", ["a.service.requires"])],
)
def test_a_mount_may_be_required_without_being_named(tmp_path, settings, links):
    files = ["data.mount", *(f"{folder}/data.mount" for folder in links)]
    job = import_job(tmp_path, settings, files)
    assert sum(remark.startswith(STARTED) for remark in job.remarks) == 1
    assert ("replace cwd with a 'cd'" in job.remarks[-1]) == (not links)
    assert job.spec["wait_for"] == WAIT_FOR_DATA


@pytest.mark.parametrize(
    "settings, files",
    [("Requisite=data.mount", ["data.mount"]), ("Requires=data.mount", [])],
)
def test_a_mount_that_systemd_did_not_start_is_only_awaited(tmp_path, settings, files):
    job = import_job(tmp_path, settings, files)
    [remark] = job.remarks
    assert remark.startswith("while /data is not mounted, a run waits")
    assert job.spec["wait_for"] == WAIT_FOR_DATA


@pytest.mark.parametrize("setting", ["RequiresMountsFor=/database", "Wants=b.mount"])
def test_a_dependency_with_no_mount_unit_does_not_carry_over(tmp_path, setting):
    job = import_job(tmp_path, setting)
    [remark] = job.remarks
    assert remark.startswith(f"{setting} does not carry over: ")
    assert "wait_for" not in job.spec


def test_every_mount_above_a_path_is_named_in_one_remark(tmp_path):
    files = ["data.mount", r"data-my\x2ddisk.mount", "data-other.mount"]
    [remark] = import_job(tmp_path, "RequiresMountsFor=/data/my-disk/a", files).remarks
    assert "While /data or /data/my-disk is not mounted" in remark
    assert remark.endswith(r"start 'data-my\x2ddisk.mount' data.mount")


def test_the_systems_systemd_started_a_mount_that_has_no_unit_file(tmp_path):
    job = import_job(tmp_path / "systemd/system", "Requires=data.mount", [])
    assert job.remarks[0].startswith(STARTED)
    assert job.remarks[0].endswith("sudo systemctl start data.mount")
