"""Arguments that several commands take.

The quickest commands load this module, so it imports the model only when it parses a
time.
"""

import time
from argparse import ArgumentParser, ArgumentTypeError

SINCE_HELP = (
    "a duration such as 7d, or a time such as yesterday, 'fri 9am' or 2027-03-01"
)


def add_job_id(parser: ArgumentParser, optional: bool = False) -> None:
    """Add the positional argument ID, which is stored as ``job_id``."""
    parser.add_argument(
        "job_id", metavar="ID", nargs="?" if optional else None, help="the job's id"
    )


def parse_since(text: str) -> str:
    """Parse ``--since``, a duration before now or a past time, into RFC 3339."""
    from bosssched.model.instant import SECOND, format_instant
    from bosssched.options import time_parsing
    from bosssched.text import quote_text

    now = time.time_ns()
    try:
        since = now - time_parsing.parse_duration(text) * SECOND
    except ArgumentTypeError:
        try:
            since = time_parsing.parse_time(text, None, prefer_past=True)
        except ArgumentTypeError:
            raise ArgumentTypeError(f"{quote_text(text)} is not {SINCE_HELP}") from None
    if since > now:
        raise ArgumentTypeError(f"{quote_text(text)} is in the future")
    return format_instant(max(0, since))  # A long duration may reach before 1970.
