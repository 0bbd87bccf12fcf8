"""Parses whole numbers.

The quickest commands load this module, so it must not import the model.
"""

import re
from argparse import ArgumentTypeError

from bosssched.text import quote_text


def parse_whole_number(text: str) -> int:
    """Parse a whole number of 0 or more, or raise ArgumentTypeError."""
    if not re.fullmatch(r"[0-9]{1,20}", text.strip()):
        raise ArgumentTypeError(
            f"{quote_text(text)} is not a whole number of 0 or more"
        )
    return int(text)
