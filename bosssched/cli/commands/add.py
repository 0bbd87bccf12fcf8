"""The ``add`` command."""

from argparse import SUPPRESS, ArgumentParser

from bosssched.cli.defining import DefiningCommand, explain_shutdown_limit
from bosssched.cli.output.limits import describe_limits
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

    WHEN is --every, --cron, --at or another of the options under "when it runs".
    The job's command follows '--'. It runs in your home directory unless you give
    --cwd, and without a shell. For pipes, variables or redirection, use one:
    -- sh -c 'df -h > ~/disk.txt'

    With no --name, the job is named after its --id, or else after its program.
    """

    example = (
        "boss-sched add --name backup --every hour --once-per day \\\n"
        "    --cwd ~/Documents --wait-for 'test -d /mnt/usb/repo' \\\n"
        "    -- restic -r /mnt/usb/repo -p ~/.restic-password backup .\n"
        "boss-sched add --name prune --after backup --once-per week -- ./prune\n"
        "boss-sched add --every 45m --cwd ~/work -- ./digest\n"
        "boss-sched add --name tea --in 4m -- notify-send 'Tea is ready'"
    )
    advice_on_extra_argument = (
        "quote a value that has spaces, and put '--' before the command; a job's name "
        "goes after --name"
    )

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.usage = (
            "%(prog)s [--name NAME] WHEN [options] -- COMMAND [ARG]...\n"
            "       %(prog)s --file FILE [--test-run]"
        )
        parser.add_argument(
            "--id",
            default=SUPPRESS,
            help="what other commands call the job (default: made from its name)",
        )
        add_job_options(parser)

    def run(self) -> int:
        options = collect_job_options(self.args)
        if self.args.file is not None:
            job = self.read_job_file(options)
        elif "command" not in options:
            raise UsageError("give the job's command after '--', as in: -- df -h .")
        else:
            if "name" not in options:
                given_id = options.get("id", "").strip()
                options["name"] = given_id or derive_job_name(options["command"])
            # The forms of schedule that version 0.1 accepted keep its strict limits.
            if (syntax := find_syntax(options)) and syntax.has_strict_defaults():
                options.setdefault("persistent", False)
            job = build_new_job(options, "", format_option)
        added = self.send("add", job=job)
        spec = added["spec"]
        notes: list[str] = []
        if self.args.file is None:
            notes += explain_shutdown_limit(spec, options)
        warnings = list(notes)
        # The daemon gives its strict default to each limit that the job leaves out.
        if PERSISTENT_LIMITS.keys() - job.keys():
            form = self._describe_strict_form(options)
            advice = f"Strict limits are the default {form}. To lift them:"
            command = self._format_command_to_lift_limits(job, spec["id"])
            notes += [advice, f"  {command}"]
            warnings.append(" ".join([*describe_limits(spec), advice, command]))
        return self.print_saved_job(added, True, notes, warnings)

    def _describe_strict_form(self, options: JsonObject) -> str:
        """Say what it is about this command line that selects the strict limits."""
        if self.args.file is not None:
            return "for a job in JSON"
        return (
            "when --cron has a --tz"
            if "cron" in options
            else "for an --at with a UTC offset"
        )

    def _format_command_to_lift_limits(self, job: JsonObject, job_id: str) -> str:
        """Return the command that replaces the strict defaults with the usual ones.

        It repeats the limits that the user gave in *job*, because ``--persistent``
        alone would replace them.
        """
        own_options = (
            f" {format_option(KEY_BY_FIELD[field])}"
            f" {format_setting_value(field, job[field])}"
            for field in PERSISTENT_LIMITS
            if field in job
        )
        return f"{self.client.cli} update {job_id} --persistent{''.join(own_options)}"
