"""The harness itself, in a situation that arises only on macOS."""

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
    assert daemon in [process.pid for process in sandbox.descendants()]
