"""File locks, which exclude other threads and other processes."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator import process


@contextmanager
def locked(path: Path, waiting: Callable[[str], None] | None = None, shared: bool = False) -> Iterator[None]:
    """Holds a lock. If it has to wait, it first tells `waiting` the holder's process id."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+", encoding="ascii") as lock:
        untold = waiting
        while True:
            process.check_interrupt()
            with suppress(BlockingIOError):
                fcntl.flock(lock, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                break
            if untold and (holder := path.read_text(encoding="ascii")):
                untold(holder)
                untold = None
            time.sleep(0.01)
        if waiting:  # nobody asks about the other locks, and ext4 flushes a file that is written again
            lock.truncate(0)
            print(os.getpid(), end="", file=lock, flush=True)
        yield


def is_locked(path: Path) -> bool:
    """Whether any thread or process holds this lock now."""
    with path.open("a", encoding="ascii") as lock, suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return False
    return True
