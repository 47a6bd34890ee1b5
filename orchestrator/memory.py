"""Settings of the C library that suit a run's use of memory."""

from __future__ import annotations

from contextlib import suppress

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_MANY_FILES = 5000


def return_freed_memory(source_files: int) -> None:
    """Otherwise glibc keeps the largest text that each thread has held, which adds a third on a large project."""
    if source_files < _MANY_FILES:  # memory that is taken anew costs time
        return
    import ctypes

    with suppress(AttributeError):  # another C library
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 1 << 18)
