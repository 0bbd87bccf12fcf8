"""The arguments that many commands take.

The quickest commands load this module, so it must not import the model.
"""

import re
from argparse import ArgumentParser, ArgumentTypeError

from bosssched.text import UNLIMITED, quoted

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}


def add_job_id(parser: ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "job_id", metavar="ID", nargs="?" if optional else None, help="the job's id"
    )


def whole_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,20}", text.strip()):
        raise ArgumentTypeError(f"{quoted(text)} is not a whole number of 0 or more")
    return int(text)


def duration(text: str) -> int:
    """Seconds, from ``90``, ``20m``, ``1h30m`` or ``unlimited``."""
    text = text.strip()
    if text == "unlimited":
        return UNLIMITED
    with_unit = text + "s" if text.isdigit() else text
    if not re.fullmatch(r"(?:[0-9]{1,20}[wdhms] ?)+", with_unit):
        raise ArgumentTypeError(
            f"{quoted(text)} is not a duration such as 90, 20m, 1h30m, 1d or unlimited"
        )
    parts = re.findall(r"(\d+)(\w)", with_unit)
    return sum(int(number) * _SECONDS[unit] for number, unit in parts)
