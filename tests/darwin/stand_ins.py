"""Runs boss-sched on Linux down its Darwin branches, with what we rely on in macOS.

Each stand-in names its source. Kernel files are in apple-oss-distributions/xnu, 11417.
A test steers them by files in the directory ``$DARWIN``, where they also leave notes.
"""

import errno
import fcntl
import os
import select
import signal
import socket
import sys
import threading
import time
import urllib.request  # noqa: F401 (It must not look for the proxies of macOS.)
import zoneinfo  # noqa: F401 (It must find Linux's build settings.)
from collections import namedtuple
from pathlib import Path

import psutil

CONTROLS = Path(os.environ["DARWIN"])


def read_control(name):
    """Return the number that a test put in the control file *name*, or else 0."""
    file = CONTROLS / name
    return int(file.read_text()) if file.exists() else 0


def note(words):
    """Append a line to the file of notes, which tests read."""
    with (CONTROLS / "notes").open("a") as file:
        print(words, file=file)


def replaces(owner, name):
    """Return a decorator that puts a function in place of ``owner.name``.

    The function gets the original as its first argument.
    """

    def install(stand_in):
        original = getattr(owner, name)
        setattr(owner, name, lambda *args, **kw: stand_in(original, *args, **kw))

    return install


def error(number):
    return OSError(number, os.strerror(number))


# kqueue(2): level-triggered filters, one for each descriptor and direction.

select.KQ_FILTER_READ, select.KQ_FILTER_WRITE = select.POLLIN, select.POLLOUT
select.KQ_EV_ADD, select.KQ_EV_DELETE, select.KQ_EV_EOF = 1, 2, 0x8000
select.kevent = namedtuple("kevent", "ident filter flags data fflags", defaults=[0, 0])


class Kqueue:
    def __init__(self):
        note("kqueue")
        self._masks = {}

    def control(self, changes, most, timeout):
        for change in changes:
            mask = self._masks.pop(change.ident, 0) & ~change.filter
            if mask := mask | (change.filter if change.flags == 1 else 0):
                self._masks[change.ident] = mask
        if not most:
            return []
        poll = select.poll()
        for descriptor, mask in self._masks.items():
            poll.register(descriptor, mask)
        return [
            select.kevent(descriptor, kind, select.KQ_EV_EOF * has_ended)
            for descriptor, ready in poll.poll(timeout * 1000)
            for has_ended in [bool(ready & (select.POLLHUP | select.POLLERR))]
            for kind in (select.POLLIN, select.POLLOUT)
            if kind & self._masks[descriptor] and (kind & ready or has_ended)
        ]


select.kqueue = Kqueue
del select.epoll


# bsd/kern/kern_exit.c: an exiting process is hidden well before it can be reaped.

real_getpgid, exits_seen = os.getpgid, {}


def is_zombie(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def hide_zombies(original, pid):
    answer = original(pid)
    if pid and is_zombie(pid):
        raise error(errno.ESRCH)
    return answer


replaces(os, "getpgid")(hide_zombies)
replaces(os, "getsid")(hide_zombies)


@replaces(os, "wait4")
def reap_late(original, pid, options):
    if not is_zombie(pid):
        return 0, 0, None
    if pid not in exits_seen:
        exits_seen[pid] = time.monotonic()
        threading.Timer(0.06, os.kill, [os.getpid(), signal.SIGCHLD]).start()
    is_ready = time.monotonic() - exits_seen[pid] > 0.05
    return original(pid, options) if is_ready else (0, 0, None)


# bsd/kern/kern_sig.c, killpg1: a group that holds only zombies gives EPERM.


@replaces(os, "killpg")
def refuse_zombies(original, group, number):
    def is_live_member(pid):
        try:
            return real_getpgid(pid) == group and not is_zombie(pid)
        except ProcessLookupError:
            return False

    has_member = any(map(is_live_member, psutil.pids()))
    original(group, number)
    if not has_member:
        raise error(errno.EPERM)


@replaces(os, "kill")
def signal_group(original, pid, number):
    return os.killpg(-pid, number) if pid < -1 else original(pid, number)


# giampaolo/psutil#2854: environ() raises SystemError for some processes.


@replaces(psutil.Process, "environ")
def fail_for_some(original, process):
    if process.pid == os.getppid():
        raise SystemError("returned a result with an exception set")
    return original(process)


# bsd/kern/uipc_usrreq.c: a backlog is at most 128, and a full one refuses.


@replaces(socket.socket, "listen")
def limit_backlog(original, listener, backlog):
    original(listener, min(backlog, 128))


@replaces(socket.socket, "connect")
def refuse_when_full(original, client, address):
    timeout = client.gettimeout()
    client.setblocking(False)
    try:
        original(client, address)
    except BlockingIOError:
        note("refused")
        raise error(errno.ECONNREFUSED) from None
    finally:
        client.settimeout(timeout)


# fcntl(2) and fsync(2): only F_FULLFSYNC empties the drive's cache. There is no
# F_SETPIPE_SZ, and F_SETOWN knows no sessions (bsd/kern/kern_descrip.c).

fcntl.F_FULLFSYNC = 51
del fcntl.F_SETPIPE_SZ, fcntl.F_SETOWN


@replaces(fcntl, "fcntl")
def full_fsync(original, descriptor, command, *args):
    if command != fcntl.F_FULLFSYNC:
        return original(descriptor, command, *args)
    if number := read_control("fullfsync-errno"):
        raise error(number)
    note("F_FULLFSYNC " + os.path.basename(os.readlink(f"/dev/fd/{descriptor}")))
    return os.fsync(descriptor)


# clock_gettime(3): CLOCK_UPTIME_RAW stops in sleep, and CLOCK_MONOTONIC does not.

time.CLOCK_UPTIME_RAW = 1008
del time.CLOCK_BOOTTIME


@replaces(time, "clock_gettime")
def count_sleep(original, clock):
    slept = 0 if clock == time.CLOCK_UPTIME_RAW else read_control("asleep")
    return original(time.CLOCK_MONOTONIC) + read_control("awake") + slept


@replaces(time, "time_ns")
def add_simulated_time(original):
    return original() + (read_control("awake") + read_control("asleep")) * 10**9


# There is no /proc. psutil, which stands in for itself, may read it.


def forbid_proc(event, args):
    is_proc = event in ("open", "os.listdir") and str(args[0]).startswith("/proc")
    if is_proc and "bosssched" in sys._getframe(1).f_globals["__name__"]:
        raise error(errno.ENOENT)


sys.addaudithook(forbid_proc)
sys.platform = "darwin"

if __name__ == "__main__":
    from bosssched.cli.main import main

    sys.exit(main())
