"""Jobs in TOML.

A job's keys are the options of ``add``, so that there is one vocabulary to learn.
"""

from bosssched.jobfile.reading import JobFile
from bosssched.jobfile.writing import render

__all__ = ["JobFile", "render"]
