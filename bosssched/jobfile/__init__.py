"""Reads and writes job files, which are TOML or JSON.

In TOML, a job's keys are the options of ``add``, so users learn only one set of names.
"""

from bosssched.jobfile.reading import JobFile
from bosssched.jobfile.writing import format_job_file

__all__ = ["JobFile", "format_job_file"]
