"""The arguments that many commands take.

The quickest commands load this module, so it must not import the model.
"""

from argparse import ArgumentParser


def add_job_id(parser: ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "job_id", metavar="ID", nargs="?" if optional else None, help="the job's id"
    )
