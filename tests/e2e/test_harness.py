"""The harness itself, where it meets what Linux never does."""

import os

import psutil


def test_a_process_whose_environment_macos_withholds_hides_no_other(
    sandbox, monkeypatch
):
    def environ(process, original=psutil.Process.environ):
        if process.pid == os.getpid():
            raise SystemError("returned a result with an exception set")
        return original(process)

    monkeypatch.setattr(psutil.Process, "environ", environ)
    daemon = sandbox.start().pid
    assert daemon in [each.pid for each in sandbox.descendants()]
