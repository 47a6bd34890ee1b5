"""One job budget for all cells: a GNU make jobserver that ninja, ctest, nested builds and our own threads share."""

from __future__ import annotations

import os
import select
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TypeVar

from orchestrator import process

T = TypeVar("T")
R = TypeVar("R")

MAX_JOBS = 4096


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class JobPool:
    """A number of job slots, held as tokens in a pipe."""

    def __init__(self, size: int | None = None) -> None:
        self.size = size or usable_cores()
        # A pipe and not a fifo, which GNU make before 4.4 refuses in nested builds.
        self.fds = os.pipe()
        for fd in self.fds:
            weakref.finalize(self, os.close, fd)
        os.set_blocking(self.fds[0], False)
        os.write(self.fds[1], b"+" * self.size)
        self._gathering = threading.Lock()
        self._holders: set[object] = set()

    @property
    def env(self) -> dict[str, str]:
        """Makes a child that inherits `fds` take its further jobs from this pool. Hold a slot for its first."""
        return {"MAKEFLAGS": f" -j{self.size} --jobserver-auth={self.fds[0]},{self.fds[1]}"}

    @contextmanager
    def slots(self, wanted: int = 1) -> Iterator[int]:
        """Waits for at least half of the `wanted` slots, and yields how many it holds. Never nest these."""
        held = b""
        try:
            # Two that gathered several slots at once could starve each other.
            with self._gathering if wanted > 1 else nullcontext():
                while len(held) * 2 < wanted:
                    process.check_interrupt()
                    try:
                        held += os.read(self.fds[0], wanted - len(held))
                    except BlockingIOError:
                        select.select([self.fds[0]], [], [], 0.2)
                        # A client that was killed never returns its slots, so do not wait on an idle pool.
                        if held and not self._holders:
                            break
            self._holders.add(holder := object())
            try:
                yield len(held)
            finally:
                self._holders.remove(holder)
        finally:
            os.write(self.fds[1], held)

    def map(self, work: Callable[[T], R], items: Sequence[T], width: int | None = None) -> list[R]:
        """Maps `work` over `items`, each in a slot of its own."""

        def in_slot(item: T) -> R:
            with self.slots():
                return work(item)

        return process.in_threads(in_slot, items, min(width or self.size, self.size))
