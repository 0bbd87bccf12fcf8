"""Jobs in TOML.

A job's keys are the options of ``add``, so that there is one vocabulary to learn.
"""

from bosssched.cli.job_file.reading import JobFile
from bosssched.cli.job_file.writing import render

__all__ = ["JobFile", "render"]
