"""The baseline for lateness: the least that a scheduler in Python must do.

It sleeps until a slot, optionally syncs a file, and spawns. The arguments are the
seconds of the minute, "fsync" or "bare", the number of children, and their argv. For
each slot it prints the slot and the time that the last child printed.
"""

import os
import subprocess
import sys
import time

seconds, mode, count, *argv = sys.argv[1:]
due = set(map(int, seconds.split(",")))

while True:
    now = int(time.time())
    slot = next(at for at in range(now + 1, now + 61) if at % 60 in due)
    time.sleep(max(0, slot - time.time()))
    if mode == "fsync":
        with open("spent", "wb", buffering=0) as file:
            file.write(b"%d\n" % slot)
            os.fsync(file.fileno())
    children = [
        subprocess.Popen(argv, stdout=subprocess.PIPE) for _ in range(int(count))
    ]
    print(slot, max(float(child.communicate()[0]) for child in children), flush=True)
