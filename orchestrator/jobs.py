"""One job budget for all cells: a GNU make jobserver that ninja, ctest, nested builds and our own threads share."""

from __future__ import annotations

import os
import select
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import TypeVar

from orchestrator import process

T = TypeVar("T")
R = TypeVar("R")

MAX_JOBS = 4096
WAIT_SECONDS = 0.2
_WAITS_UNTIL_LOST = 10
_TOP_UP_SECONDS = 0.5


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _close_all(fds: Sequence[int]) -> None:
    for fd in fds:
        os.close(fd)


class JobPool:
    """A number of job slots, held as tokens in a pipe."""

    def __init__(self, size: int | None = None) -> None:
        self.size = size or usable_cores()
        self._tokens = b"+" * self.size
        self.fds = self._open()
        self.close = weakref.finalize(self, _close_all, self.fds)
        self._gatherer = threading.Lock()
        self._holders: set[object] = set()

    def _open(self) -> tuple[int, int]:
        # Children get descriptors and not a fifo's name, which GNU make before 4.4 refuses in nested builds.
        fds = os.pipe()
        os.set_blocking(fds[0], False)
        os.write(fds[1], self._tokens)
        return fds

    def _gathering(self) -> AbstractContextManager[object]:
        """Returns the lock for waiting on several slots. Two that did so at once could starve each other."""
        return self._gatherer

    def _holding(self) -> AbstractContextManager[object]:
        """Returns a context in which the pool does not count as idle."""
        holder = ExitStack()
        self._holders.add(holder)
        holder.callback(self._holders.remove, holder)
        return holder

    def _is_idle(self) -> bool:
        return not self._holders

    @property
    def env(self) -> dict[str, str]:
        """Returns the variables that make a child with `fds` take further jobs from this pool.

        Hold a slot for its first.
        """
        return {"MAKEFLAGS": f" -j{self.size} --jobserver-auth={self.fds[0]},{self.fds[1]}"}

    @contextmanager
    def slots(self, wanted: int = 1) -> Iterator[int]:
        """Waits for at least half of the `wanted` slots, and yields how many it holds. Never nest these."""
        held = bytearray()
        try:
            with self._gathering() if wanted > 1 else nullcontext():
                self._gather(held, wanted)
                self._top_up(held, wanted)
            with self._holding():
                yield len(held)
        finally:
            os.write(self.fds[1], held)

    def _gather(self, held: bytearray, wanted: int) -> None:
        idle_waits = 0
        while len(held) * 2 < wanted:
            process.check_interrupt()
            try:
                held += os.read(self.fds[0], wanted - len(held))
            except BlockingIOError:
                has_token = select.select([self.fds[0]], [], [], WAIT_SECONDS)[0]
                idle_waits = idle_waits + 1 if not has_token and self._is_idle() else 0
            # A process that was killed never returns its slots, so do not wait on an idle pool.
            if held and idle_waits:
                return
            if idle_waits == _WAITS_UNTIL_LOST:
                os.write(self.fds[1], self._tokens)
                idle_waits = 0

    def _top_up(self, held: bytearray, wanted: int) -> None:
        """Waits briefly for the remaining slots, as a runner such as lit cannot take more once it has started."""
        deadline = time.monotonic() + _TOP_UP_SECONDS
        while len(held) < min(wanted, self.size) and (left := deadline - time.monotonic()) > 0:
            select.select([self.fds[0]], [], [], left)
            with suppress(BlockingIOError):
                held += os.read(self.fds[0], wanted - len(held))

    def map(self, work: Callable[[T], R], items: Sequence[T], width: int | None = None) -> list[R]:
        """Maps `work` over `items`, each in a slot of its own."""

        def in_slot(item: T) -> R:
            with self.slots():
                return work(item)

        return process.in_threads(in_slot, items, min(width or self.size, self.size))
