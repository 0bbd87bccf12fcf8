"""The ``edit`` command.

An edit can take long, so only the tables that the user changed are applied, and only if
no other client has changed those jobs meanwhile. Text that can't be applied is kept as
a draft.
"""

import os
import signal
import subprocess
from argparse import ArgumentParser

from bosssched.cli.applying import ApplyingCommand
from bosssched.cli.arguments import add_job_id
from bosssched.cli.printing import print_error, print_stderr
from bosssched.cli.questions import ask_yes_or_no, confirm_removal
from bosssched.errors import SchedulerError, UsageError
from bosssched.jobfile import JobFile, edit_text, input_files
from bosssched.jobfile.drafts import Draft, DraftDirectory, DraftOrigin
from bosssched.jobfile.writing import build_toml_keys
from bosssched.options.value_parsing import JsonObject
from bosssched.reply_types import ApplyReply
from bosssched.text import quote_text

_EXAMPLE = """\
# Each job is a table, [jobs.ID]. Its keys are the options of 'boss-sched add',
# with _ in place of -. To begin, remove the # from the lines below.
#
# [jobs.backup]
# every = "day"
# at = "02:30"
# wait_for = "test -d /mnt/usb/repo"
# cwd = "~/Documents"
# command = "restic -r /mnt/usb/repo -p ~/.restic-password backup ."
"""


class Edit(ApplyingCommand):
    """Edit one job, or all jobs, as TOML in $VISUAL or $EDITOR.

    Your changes are applied when you leave the editor, and your comments are kept
    for the next time. Relative paths start at your home directory. If the text
    has an error, no job is changed, and --resume opens your text again.
    """

    example = "boss-sched edit\nboss-sched edit backup"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser, optional=True)
        parser.add_argument(
            "--resume",
            action="store_true",
            help="reopen an edit that could not be applied",
        )
        parser.add_argument(
            "--yes",
            action="store_true",
            help="remove the jobs that you delete, without asking",
        )

    def run(self) -> int:
        draft = self._open_draft()
        try:
            while True:
                _run_editor(str(draft.path))
                if self._try_to_apply(draft):
                    draft.discard()
                    return 0
                if not (
                    os.isatty(0) and ask_yes_or_no("Edit again? [Y/n]", default=True)
                ):
                    return 1
        except SchedulerError as error:
            print_error(error, self.args.json)
            return 1
        finally:
            self._keep_or_discard_draft(draft)

    @property
    def _drafts(self) -> DraftDirectory:
        return DraftDirectory(self.home)

    def _open_draft(self) -> Draft:
        """Return the draft to edit: a new one, or with ``--resume`` the kept one."""
        job_id, unapplied = self.args.job_id, self._drafts.find_latest_unapplied()
        if self.args.resume:
            if job_id is not None:
                raise UsageError("--resume takes no ID")
            if unapplied is None:
                raise SchedulerError("there is no unapplied edit to resume")
            return unapplied
        notify = self.client.request("notify")["notify"]
        specs: list[JsonObject] = [dict(spec) for spec in self.client.request("export")]
        by_id = {spec["id"]: spec for spec in specs}
        if job_id is not None and job_id not in by_id:
            self.client.request("get", id=job_id)  # This raises the usual error.
        last_applied = self._drafts.read_last_applied()
        blocks = edit_text.update_blocks(
            last_applied, specs, notify, _get_base_directory()
        )
        if job_id is not None:
            blocks = {
                key: blocks[key] for key in (*edit_text.SHARED_BLOCK_KEYS, job_id)
            }
        text = edit_text.join_blocks(
            blocks if specs else blocks | {"example": _EXAMPLE}
        )
        if unapplied:
            hint = self._format_resume_hint(unapplied)
            print_stderr(f"an earlier edit was not applied; {hint}")
        return self._drafts.create_draft(DraftOrigin(text, by_id, notify, job_id))

    def _try_to_apply(self, draft: Draft) -> bool:
        """Apply *draft* and return True, or print the error and return False."""
        try:
            text = input_files.read_text(str(draft.path)).replace("\r\n", "\n")
            self._apply(text, draft.path.name, draft.origin)
        except SchedulerError as error:
            print_error(error, self.args.json)
            if error.code == "conflict" and os.isatty(0):
                return self._offer_to_overwrite(draft)
            return False
        self._keep_comments(text, draft.origin)
        return True

    def _apply(self, text: str, name: str, origin: DraftOrigin) -> None:
        """Apply the differences between the edited *text* and the text in *origin*.

        *name* is the draft's file name, for error messages.
        """
        before = JobFile.parse(origin.text, name, _get_base_directory())
        after = JobFile.parse(text, name, _get_base_directory())
        jobs = _find_changed_jobs(before, after, origin)
        deleted = (before.tables.keys() - after.tables.keys()) & origin.specs.keys()
        removed = sorted(deleted)
        notify = None if after.notify == before.notify else after.notify
        if removed and not self.args.yes:
            confirm_removal(removed)
        touched = [*(job["id"] for job in jobs), *removed]
        if touched or notify:
            # The daemon refuses the edit if any of these has changed since it began.
            expect = {job_id: origin.specs.get(job_id) for job_id in touched}
            expect_notify = origin.notify if notify else None
            fields = {
                "notify": notify,
                "expect": expect,
                "expect_notify": expect_notify,
            }
            self.apply(jobs, after, remove=removed, **fields)
        else:
            empty_reply: ApplyReply = {
                "added": [],
                "updated": [],
                "unchanged": [],
                "removed": [],
            }
            self.print_result(empty_reply, "no job was changed")
        if before.notify and not after.notify:
            print_stderr(
                "removing the notify line does not change the notifier; "
                'set it to "desktop" or "off"'
            )

    def _offer_to_overwrite(self, draft: Draft) -> bool:
        """Offer to overwrite another client's change. Return True if that is done."""
        if not ask_yes_or_no("Replace that change with yours? [y/N]", default=False):
            return False
        # Expect the daemon's current values, so that the next try has no conflict.
        draft.origin.notify = self.client.request("notify")["notify"]
        draft.origin.specs = {
            spec["id"]: dict(spec) for spec in self.client.request("export")
        }
        return self._try_to_apply(draft)

    def _keep_comments(self, text: str, origin: DraftOrigin) -> None:
        """Save the applied *text*, so that its comments appear in the next edit.

        The saved tables of jobs that this edit did not show are kept too.
        """
        if text == origin.text:
            return
        shown = edit_text.split_blocks(origin.text)
        saved = edit_text.split_blocks(self._drafts.read_last_applied())
        typed = edit_text.split_blocks(text.replace(_EXAMPLE, ""))
        hidden = {key: saved[key] for key in saved if key not in shown}
        # Listing the keys first fixes the order of the tables. An edit of one job keeps
        # the saved order, and an edit of all jobs keeps the order as typed.
        order = saved if origin.job_id else typed
        blocks = dict.fromkeys(order, "") | hidden | typed
        self._drafts.save_last_applied(edit_text.join_blocks(blocks))

    def _keep_or_discard_draft(self, draft: Draft) -> None:
        """Tell the user how to resume *draft* if it has changes, or else delete it."""
        if draft.is_changed():
            print_stderr(f"what you typed is kept; {self._format_resume_hint(draft)}")
        else:
            draft.discard()

    def _format_resume_hint(self, draft: Draft) -> str:
        return f"'{self.client.cli} edit --resume' opens it: {draft.path}"


def _find_changed_jobs(
    before: JobFile, after: JobFile, origin: DraftOrigin
) -> list[JsonObject]:
    """Return the specs of the jobs that the edit added or changed.

    A table that the user did not touch is not validated, so that a stored job that has
    become invalid does not block an edit of the others.
    """
    touched = [
        job_id
        for job_id, table in after.tables.items()
        if (table, after.defaults) != (before.tables.get(job_id), before.defaults)
    ]
    changed = []
    for spec in after.build_specs(touched, origin.specs.get):
        old = origin.specs.get(spec["id"])
        # An edit of one job must not overwrite another job that it did not show.
        if old and spec["id"] not in before.tables and origin.job_id:
            message = f"job {quote_text(spec['id'])} already exists"
            raise SchedulerError(message, "already_exists")
        if old and old.get("enabled") is False:
            # Deleting the line "disabled = true" enables the job.
            spec.setdefault("enabled", True)
        # The TOML keys don't show an auto-disabled job as disabled, so a request to
        # enable a job always counts as a change.
        if (
            not old
            or spec.get("enabled")
            or build_toml_keys(spec) != build_toml_keys(old)
        ):
            changed.append(spec)
    return changed


def _get_base_directory() -> str:
    """Return the directory that an edit's relative paths start from."""
    return os.path.expanduser("~")


def _run_editor(path: str) -> None:
    """Open *path* in the user's editor, and raise SchedulerError if the editor fails.

    A shell starts the editor, as for ``crontab -e``, since $EDITOR may include options.
    """
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    # Ignore Ctrl-C here, and leave it to the editor. Use a handler that does nothing,
    # since the editor would inherit SIG_IGN.
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        code = subprocess.call(["/bin/sh", "-c", f'{editor} "$1"', "sh", path])
    finally:
        signal.signal(signal.SIGINT, handler)
    if code:
        raise SchedulerError(
            f"the editor {quote_text(editor)} ended with code {code}; "
            "nothing was changed"
        )
