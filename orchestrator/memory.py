"""Bounds the memory that a run takes on a large project."""

from __future__ import annotations

import gc
import threading
from contextlib import AbstractContextManager, nullcontext, suppress

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_MANY_FILES = 5000
_turn = threading.Lock()


def one_at_a_time(source_files: int) -> AbstractContextManager[object]:
    """On a large project, the turn for work that holds much in memory, so that more cells do not take more of it."""
    return _turn if source_files >= _MANY_FILES else nullcontext()


def return_freed_memory(source_files: int) -> None:
    """Otherwise glibc keeps the largest text that each thread has held, which adds a third on a large project."""
    if source_files < _MANY_FILES:  # memory that is taken anew costs time
        return
    import ctypes

    with suppress(AttributeError):  # another C library
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 1 << 18)


def collect_garbage() -> None:
    """Also gives back the free pages in the middle of glibc's heap, which Python's own arenas cannot use."""
    import ctypes

    gc.collect()
    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)
