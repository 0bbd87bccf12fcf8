"""What a home has stored, for ``doctor``: it needs no daemon, and changes nothing."""

from attrs import frozen

from bosssched.home import Home
from bosssched.model.record import Record
from bosssched.store.history import History
from bosssched.store.statefile import Contents, read_state


@frozen
class Inspection:
    contents: Contents
    recent: dict[str, list[Record]]  # Each job's last 50 records, oldest first.
    damaged: dict[str, str]  # The cause by path.


def inspect_home(home: Home) -> Inspection:
    contents = read_state(home)
    history = History.open(home, contents.records(), contents.forgotten, lambda _: None)
    for name in history.names:
        for _ in history.named(name).lines():
            pass  # To read a line is to find its damage.
    recent = {}
    for job in contents.jobs:
        own = history.of(job.id)
        recent[job.id] = [own.with_tails(x) or x.record for x in own.recent()][::-1]
    return Inspection(contents, recent, dict(sorted(history.damage.causes.items())))
