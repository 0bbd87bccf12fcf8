"""The ``doctor`` command."""

from attrs import asdict

from bosssched.cli.command import Command
from bosssched.cli.output import phrases
from bosssched.cli.output.screen import print_paragraph, unbroken
from bosssched.cli.printing import print_json, say
from bosssched.doctor.home_checks import HomeCheck
from bosssched.model.codec import encode
from bosssched.text import counted


class Doctor(Command):
    """Find out why jobs don't run, and how to mend it.

    It works while the daemon is down. The exit code is 1 if it finds anything.
    """

    example = "boss-sched doctor"
    reminds_of_trouble = False

    def run(self) -> int:
        check = HomeCheck(self.client, lambda pause: phrases.pause(encode(pause)))
        findings = list(check.find_problems())
        if self.args.json:
            notes = {"notes": check.notes} if check.notes else {}
            print_json({"findings": [*map(asdict, findings)], **notes})
        else:
            for finding in findings:
                about = f"{finding.job_id}: " if finding.job_id else ""
                print_paragraph(about + finding.problem)
                print_paragraph(unbroken(f"    fix: {finding.fix}"))
            for note in check.notes:
                print_paragraph(f"note: {note}")
            say(f"{counted(len(findings), 'problem')} found.")
        return 1 if findings else 0
