"""Lets a person change jobs in an editor.

An edit can take long, so only the tables that were changed are applied, and only if no
other client has changed those jobs meanwhile. What is not applied is never lost.
"""

import os
import signal
import subprocess
from argparse import ArgumentParser

from bosssched.cli.applying import ApplyingCommand
from bosssched.cli.arguments import add_job_id
from bosssched.cli.printing import print_error, print_stderr
from bosssched.cli.questions import agrees, confirm_removal
from bosssched.errors import SchedulerError, UsageError
from bosssched.jobfile import JobFile, inputs, layout
from bosssched.jobfile.drafts import Draft, Drafts, Origin
from bosssched.jobfile.writing import keys_for
from bosssched.options.values import Data
from bosssched.reply_types import ApplyReply
from bosssched.text import quoted

_EXAMPLE = """\
# A job is a table that is named by its id. Its keys are the options of
# 'boss-sched add', with _ for -. Take the # from the lines below to begin.
#
# [jobs.backup]
# every = "day"
# at = "02:30"
# wait_for = "test -d /mnt/usb/repo"
# cwd = "~/Documents"
# command = "restic -r /mnt/usb/repo -p ~/.restic-password backup ."
"""


class Edit(ApplyingCommand):
    """Change jobs in $VISUAL or $EDITOR, as TOML.

    Only what you change there is applied, and comments are there the next time.
    Relative paths start at your home directory. What can't be applied is kept.
    """

    example = "boss-sched edit\nboss-sched edit backup"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser, optional=True)
        parser.add_argument(
            "--resume", action="store_true", help="go on with an edit that was kept"
        )
        parser.add_argument(
            "--yes", action="store_true", help="remove jobs without asking"
        )

    def run(self) -> int:
        draft = self._open()
        try:
            while True:
                _run_editor(str(draft.path))
                if self._try_to_apply(draft):
                    draft.discard()
                    return 0
                if not (os.isatty(0) and agrees("Edit again? [Y/n]", default=True)):
                    return 1
        except SchedulerError as error:
            print_error(error, self.args.json)
            return 1
        finally:
            self._account_for(draft)

    @property
    def _drafts(self) -> Drafts:
        return Drafts(self.home)

    def _open(self) -> Draft:
        job_id, kept = self.args.job_id, self._drafts.latest_unapplied()
        if self.args.resume:
            if job_id is not None:
                raise UsageError("--resume takes no ID")
            if kept is None:
                raise SchedulerError("no edit was kept")
            return kept
        notify = self.client.request("notify")["notify"]
        specs: list[Data] = [dict(spec) for spec in self.client.request("export")]
        by_id = {spec["id"]: spec for spec in specs}
        if job_id is not None and job_id not in by_id:
            self.client.request("get", id=job_id)  # This raises the usual error.
        last = self._drafts.last_applied()
        blocks = layout.brought_up_to_date(last, specs, notify, _start())
        if job_id is not None:
            blocks = {key: blocks[key] for key in (*layout.SHARED, job_id)}
        text = layout.join(blocks if specs else blocks | {"example": _EXAMPLE})
        if kept:
            print_stderr(f"an earlier edit was not applied; {self._way_back(kept)}")
        return self._drafts.begin(Origin(text, by_id, notify, job_id))

    def _try_to_apply(self, draft: Draft) -> bool:
        try:
            text = inputs.read_text(str(draft.path)).replace("\r\n", "\n")
            self._apply(text, draft.path.name, draft.origin)
        except SchedulerError as error:
            print_error(error, self.args.json)
            if error.code == "conflict" and os.isatty(0):
                return self._overrule(draft)
            return False
        self._keep_comments(text, draft.origin)
        return True

    def _apply(self, text: str, name: str, origin: Origin) -> None:
        before = JobFile.parse(origin.text, name, _start())
        after = JobFile.parse(text, name, _start())
        jobs = _changed_jobs(before, after, origin)
        gone = (before.tables.keys() - after.tables.keys()) & origin.specs.keys()
        removed = sorted(gone)
        notify = None if after.notify == before.notify else after.notify
        if removed and not self.args.yes:
            confirm_removal(removed)
        touched = [*(job["id"] for job in jobs), *removed]
        if touched or notify:
            expect = {job_id: origin.specs.get(job_id) for job_id in touched}
            expect_notify = origin.notify if notify else None
            how = {"notify": notify, "expect": expect, "expect_notify": expect_notify}
            self.apply(jobs, after, remove=removed, **how)
        else:
            nothing: ApplyReply = {
                "added": [],
                "updated": [],
                "unchanged": [],
                "removed": [],
            }
            self.report(nothing, "no job was changed")
        if before.notify and not after.notify:
            print_stderr('the notifier stays; notify = "desktop" or "off" changes it')

    def _overrule(self, draft: Draft) -> bool:
        if not agrees("Replace that change with yours? [y/N]", default=False):
            return False
        draft.origin.notify = self.client.request("notify")["notify"]
        draft.origin.specs = {s["id"]: dict(s) for s in self.client.request("export")}
        return self._try_to_apply(draft)

    def _keep_comments(self, text: str, origin: Origin) -> None:
        """Save what was typed, beside the tables of the jobs that were not shown."""
        if text == origin.text:
            return
        shown = layout.split(origin.text)
        kept = layout.split(self._drafts.last_applied())
        typed = layout.split(text.replace(_EXAMPLE, ""))
        hidden = {key: kept[key] for key in kept if key not in shown}
        order = kept if origin.job_id else typed
        blocks = dict.fromkeys(order, "") | hidden | typed
        self._drafts.keep_as_applied(layout.join(blocks))

    def _account_for(self, draft: Draft) -> None:
        if draft.is_changed():
            print_stderr(f"what you typed is kept; {self._way_back(draft)}")
        else:
            draft.discard()

    def _way_back(self, draft: Draft) -> str:
        return f"'{self.client.cli} edit --resume' opens it: {draft.path}"


def _changed_jobs(before: JobFile, after: JobFile, origin: Origin) -> list[Data]:
    """The jobs to send. An untouched table is not read, as its job may be invalid."""
    touched = [
        job_id
        for job_id, table in after.tables.items()
        if (table, after.defaults) != (before.tables.get(job_id), before.defaults)
    ]
    changed = []
    for spec in after.specs(touched, origin.specs.get):
        old = origin.specs.get(spec["id"])
        if old and spec["id"] not in before.tables and origin.job_id:
            message = f"job {quoted(spec['id'])} already exists"
            raise SchedulerError(message, "already_exists")
        if old and old.get("enabled") is False:
            # Deleting the line "disabled = true" enables the job.
            spec.setdefault("enabled", True)
        if not old or spec.get("enabled") or keys_for(spec) != keys_for(old):
            changed.append(spec)
    return changed


def _start() -> str:
    """Where the relative paths of an edit begin."""
    return os.path.expanduser("~")


def _run_editor(path: str) -> None:
    """A shell starts the editor, as for crontab -e, since $EDITOR may hold options."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    # Ctrl-C is meant for the editor, which would inherit SIG_IGN but not a handler.
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        code = subprocess.call(["/bin/sh", "-c", f'{editor} "$1"', "sh", path])
    finally:
        signal.signal(signal.SIGINT, handler)
    if code:
        raise SchedulerError(
            f"the editor {quoted(editor)} ended with code {code}; nothing was changed"
        )
