"""One job budget for several processes, such as the sessions of `nox -j`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from orchestrator import owned
from orchestrator.jobs import JobPool, usable_cores
from orchestrator.results.out import Out
from orchestrator.store.locks import is_locked


def _is_in_use(fifo: Path) -> bool:
    """Returns whether any process has the named pipe open for reading."""
    try:
        os.close(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK))
    except OSError:  # it has no reader, or is not there
        return False
    return True


class _SharedPool(JobPool):
    """A pool in a named pipe. Children inherit it by descriptor, and a file lock shows whether any slot is held."""

    def __init__(self, size: int, out: Out, fifo: Path) -> None:
        self._out, self._fifo = out, fifo
        super().__init__(size)

    def _open(self) -> tuple[int, int]:
        is_first = not _is_in_use(self._fifo)
        if is_first:
            owned.remove(self._fifo)
            os.mkfifo(self._fifo, 0o600)
        fds = os.open(self._fifo, os.O_RDONLY | os.O_NONBLOCK), os.open(self._fifo, os.O_WRONLY)
        if is_first:
            os.write(fds[1], self._tokens)
        return fds

    def _gathering(self) -> AbstractContextManager[object]:
        return self._out.lock(f"{self._fifo.name}-gathering")

    def _holding(self) -> AbstractContextManager[object]:
        return self._out.lock(f"{self._fifo.name}-held", shared=True)

    def _is_idle(self) -> bool:
        return not is_locked(self._fifo.with_name(f"{self._fifo.name}-held"))


@contextmanager
def shared_pool(out: Out, size: int | None) -> Iterator[JobPool]:
    """Yields the pool that all processes share which ask for this size in this output folder."""
    size = size or usable_cores()
    fifo = out.path / "locks" / f"jobs-{size}"
    out.prepare()
    with out.lock("jobs"):
        try:
            pool: JobPool = _SharedPool(size, out, fifo)
        except OSError:  # a file system without named pipes
            pool = JobPool(size)
    try:
        yield pool
    finally:
        # A program that copies or uploads the output folder would hang on a named pipe.
        with ExitStack() as held:
            with suppress(KeyboardInterrupt):  # after an interrupt there is no lock to be had, and nobody joins
                held.enter_context(out.lock("jobs"))
            pool.close()
            if not _is_in_use(fifo):
                owned.remove(fifo)
