"""List the jobs over the control socket, with the standard library alone."""

import json
import os
import socket

home = os.path.expanduser(os.environ.get("BOSS_SCHED_HOME") or "~/.boss/scheduler")
with socket.socket(socket.AF_UNIX) as connection:
    connection.connect(os.path.join(home, "scheduler.sock"))
    connection.sendall(json.dumps({"cmd": "list"}).encode() + b"\n")
    reply = json.loads(connection.makefile("rb").readline())

if not reply["ok"]:
    raise SystemExit(reply["error"])
for job in reply["result"]:
    print(job["spec"]["id"], job["state"]["next_run_at"])
