"""Tuning of the collector and the allocator, for a process that runs for months."""

import gc
from contextlib import suppress


def pause_collector() -> None:
    """Starting up makes much that lives for ever, and little garbage."""
    gc.disable()


def resume_collector() -> None:
    gc.freeze()  # So that no later collection goes through all our modules.
    gc.enable()


def return_free_memory() -> None:
    """glibc keeps what a large file took to read, long after it is freed."""
    # The single file has no ctypes, and other C libraries have no such function.
    with suppress(ImportError, AttributeError):
        import ctypes

        ctypes.CDLL(None).malloc_trim(0)
