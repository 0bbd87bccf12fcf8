"""The arguments that many commands take.

The quickest commands load this module, so it must not import the model.
"""

import time
from argparse import ArgumentParser, ArgumentTypeError

SINCE_HELP = (
    "a duration such as 7d, or a time such as yesterday, 'fri 9am' or 2027-03-01"
)


def add_job_id(parser: ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "job_id", metavar="ID", nargs="?" if optional else None, help="the job's id"
    )


def parse_since(text: str) -> str:
    """RFC 3339, from a duration back from now or from a time."""
    from bosssched.model.instant import SECOND, format_instant
    from bosssched.options import words
    from bosssched.text import quoted

    now = time.time_ns()
    try:
        since = now - words.duration(text) * SECOND
    except ArgumentTypeError:
        try:
            since = words.moment(text, None, looks_back=True)
        except ArgumentTypeError:
            raise ArgumentTypeError(f"{quoted(text)} is not {SINCE_HELP}") from None
    if since > now:
        raise ArgumentTypeError(f"{quoted(text)} is in the future")
    return format_instant(max(0, since))
