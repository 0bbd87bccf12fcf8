"""The ``add`` command."""

from argparse import SUPPRESS, ArgumentParser
from collections.abc import Iterator

from bosssched.cli.defining import DefiningCommand, explain_shutdown_limit
from bosssched.cli.printing import print_warnings
from bosssched.errors import UsageError
from bosssched.model.spec import PERSISTENT_LIMITS
from bosssched.options.job_names import derive_job_name
from bosssched.options.job_options import (
    KEY_BY_FIELD,
    add_job_options,
    build_new_job,
    collect_job_options,
    format_option,
    format_setting_value,
)
from bosssched.options.schedule_options import (
    find_syntax,
)
from bosssched.options.value_parsing import JsonObject


class Add(DefiningCommand):
    """Add a job.

    Its command follows '--', and runs with no shell. For pipes, variables or
    redirection, name one: -- sh -c 'df -h > ~/disk.txt'

    With no --name, it is named after its --id, or else its script or program.
    """

    example = (
        "boss-sched add --name backup --every hour --once-per day \\\n"
        "    --cwd ~/Documents --wait-for 'test -d /mnt/usb/repo' \\\n"
        "    -- restic -r /mnt/usb/repo -p ~/.restic-password backup .\n"
        "boss-sched add --every 45m --cwd ~/work -- ./digest\n"
        "boss-sched add --name tea --in 4m -- notify-send 'Tea is ready'"
    )

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.usage = (
            "%(prog)s [--name NAME] WHEN [options] -- COMMAND [ARG]...\n"
            "       %(prog)s --file FILE [--test-run]"
        )
        parser.add_argument("--id", default=SUPPRESS, help="default: from the name")
        add_job_options(parser)

    def run(self) -> int:
        options = collect_job_options(self.args)
        if self.args.file is not None:
            job = self.read_job_file(options)
        elif "command" not in options:
            raise UsageError("give the job's command after '--', or --file")
        else:
            given_id = options.get("id", "").strip()
            options.setdefault("name", given_id or derive_job_name(options["command"]))
            # The forms of schedule that version 0.1 accepted keep its strict limits.
            if (syntax := find_syntax(options)) and syntax.has_strict_defaults():
                options.setdefault("persistent", False)
            job = build_new_job(options, "", format_option)
        added = self.send("add", job=job)
        notes = list(self._explain_strict_defaults(job, added["spec"]["id"]))
        if self.args.file is None:
            notes += explain_shutdown_limit(added["spec"], options)
        if self.args.json:
            print_warnings(notes)
        return self.print_saved_job(added, True, notes)

    def _explain_strict_defaults(self, job: JsonObject, job_id: str) -> Iterator[str]:
        """Yield advice on lifting the strict default limits, if *job* got any of them.

        The daemon gives its strict default to each limit that *job* leaves out. The
        suggested command repeats the limits that the user gave, because
        ``--persistent`` alone would replace them.
        """
        given = [field for field in PERSISTENT_LIMITS if field in job]
        if len(given) < len(PERSISTENT_LIMITS):
            own_options = (
                f" {format_option(KEY_BY_FIELD[field])}"
                f" {format_setting_value(field, job[field])}"
                for field in given
            )
            yield (
                "JSON, a named zone or an offset means strict defaults; to lift them: "
                f"{self.client.cli} update {job_id} --persistent{''.join(own_options)}"
            )
