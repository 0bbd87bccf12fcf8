"""The arguments that many commands take.

The quickest commands load this module, so it must not import the model.
"""

import re
from argparse import ArgumentParser, ArgumentTypeError

from bosssched.text import quoted


def add_job_id(parser: ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "job_id", metavar="ID", nargs="?" if optional else None, help="the job's id"
    )


def whole_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,20}", text.strip()):
        raise ArgumentTypeError(f"{quoted(text)} is not a whole number of 0 or more")
    return int(text)
