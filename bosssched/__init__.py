"""A small, always-on job scheduler for one user on one machine."""

__version__ = "0.5.0"
