"""The ``doctor`` command."""

from attrs import asdict

from bosssched.cli.command import COVERS_ALL_JOBS, Command
from bosssched.cli.output import phrases
from bosssched.cli.output.screen import prevent_wrapping, print_paragraph
from bosssched.cli.printing import print_json, print_line
from bosssched.doctor.home_checks import HomeCheck
from bosssched.model.codec import encode
from bosssched.text import format_count


class Doctor(Command):
    """Find out why jobs don't run, and how to fix it.

    This also works while the daemon is down. The exit code is 1 if it finds a
    problem.
    """

    example = "boss-sched doctor"
    advice_on_extra_argument = COVERS_ALL_JOBS
    ends_with_notice = False

    def run(self) -> int:
        check = HomeCheck(
            self.client, lambda pause: phrases.describe_pause(encode(pause))
        )
        findings = list(check.find_problems())
        if self.args.json:
            notes = {"notes": check.notes} if check.notes else {}
            print_json({"findings": [*map(asdict, findings)], **notes})
        else:
            for finding in findings:
                about = f"{finding.job_id}: " if finding.job_id else ""
                print_paragraph(about + finding.problem)
                print_paragraph(prevent_wrapping(f"    fix: {finding.fix}"))
            for note in check.notes:
                print_paragraph(f"note: {note}")
            print_line(f"{format_count(len(findings), 'problem')} found.")
        return 1 if findings else 0
