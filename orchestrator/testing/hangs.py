"""Watches running tests: names the slow ones, and takes the stack of each that is about to run out of time."""

from __future__ import annotations

import math
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from orchestrator import process
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.stacks import Frame
from orchestrator.testing.emulation import is_emulator
from orchestrator.testing.gdb_frames import BATCH, PLAIN_FRAMES, read_frames
from orchestrator.text import some

SLOW_SECONDS = 60
_MOST_PROCESSES, _MOST_FRAMES = 3, 8
_BACKTRACE = (*PLAIN_FRAMES, "-ex", "bt 60")


class Running(NamedTuple):
    """A test that is running."""

    name: str
    pid: int
    limit: float
    is_stopped_by_us: bool = False
    """Otherwise its runner stops it without warning."""


Finder = Callable[[int], Iterable[Running]]
"""Gives the tests that are running below the process of a runner."""


def among_children(commands: Mapping[tuple[str, ...], tuple[str, float]], default_limit: float) -> Finder:
    """Returns a finder for a runner whose children are its tests. `commands` gives their names and limits."""
    known: dict[int, Running] = {}

    def identify(child: process.Child) -> Running:
        # An interpreter or a wrapper may come before the command, and more arguments after it.
        words = child.argv[:64]
        pieces = (words[start:end] for end in range(len(words), 0, -1) for start in range(end))
        found = next((commands[piece] for piece in pieces if piece in commands), None)
        name, limit = found or (" ".join(words)[-100:], default_limit)
        return Running(name, child.pid, limit)

    def running(runner: int) -> Iterator[Running]:
        for child in process.descendants(runner):
            if child.parent == runner:
                yield known.get(child.pid) or known.setdefault(child.pid, identify(child))

    return running


def _leaves(children: Sequence[process.Child]) -> list[process.Child]:
    parents = {child.parent for child in children}
    return [child for child in children if child.pid not in parents]


@dataclass
class _Seen:
    since: float
    slow_after: float
    has_stack: bool = False


@dataclass
class Watch:
    """Watches the tests of one suite while they run."""

    workspace: CellWorkspace
    say: Callable[[str], None]
    stacks: dict[str, list[str]] = field(default_factory=dict)
    """For each test that came near its limit, a sentence on each of its processes."""
    cap: float = math.inf
    """No start of the runner may take longer."""

    @contextmanager
    def capped(self, seconds: float) -> Iterator[None]:
        self.cap = seconds
        try:
            yield
        finally:
            self.cap = math.inf

    def observer(self, find: Finder, shortest_limit: float) -> process.Observer | None:
        if self.cap < math.inf:
            return None
        seen: dict[Running, _Seen] = {}
        interval, due = min(shortest_limit / 40, 2.0), time.monotonic()

        def observe(pid: int, has_expired: bool) -> None:
            nonlocal due
            if (now := time.monotonic()) < due and not has_expired:
                return
            due = now + interval
            for test in list(find(pid)):
                state = seen.setdefault(test, _Seen(now, min(SLOW_SECONDS, test.limit / 3)))
                self._look_at(test, state, now - state.since, has_expired)

        return observe

    def _look_at(self, test: Running, state: _Seen, age: float, has_expired: bool) -> None:
        if age >= state.slow_after:
            programs = dict.fromkeys(Path(child.argv[0]).name for child in _leaves(process.descendants(test.pid)))
            now = f", and waits for {some(list(programs), 3)}" if programs else ""
            self.say(f"{test.name} has run for more than {state.slow_after:.3g} s{now}")
            state.slow_after *= 2
        # gdb stops the process for a moment, so it comes late. On a busy machine it needs seconds to read the stack.
        margin = min(max(test.limit / 10, 3), 20, test.limit / 2)
        if not state.has_stack and (has_expired or (not test.is_stopped_by_us and age >= test.limit - margin)):
            state.has_stack = True
            below = process.descendants(test.pid)
            leaves = [child.pid for child in _leaves(below)]
            # Where a shell or make only waits, its stack says nothing.
            pids = [*leaves, test.pid] if len(leaves) == len(below) else leaves
            said = [self._where(test.name, pid) for pid in pids[:_MOST_PROCESSES]]
            self.stacks[test.name] = list(dict.fromkeys(filter(None, said)))

    def _where(self, name: str, pid: int) -> str:
        if is_emulator(pid):  # its own stack says nothing about the test
            return ""
        env = {"PATH": self.workspace.env.get("PATH", ""), "LC_ALL": "C.UTF-8"}
        if not (gdb := shutil.which("gdb", path=env["PATH"])):
            return "With gdb on PATH, the finding would show where it hung."
        try:
            step = process.capture([gdb, *BATCH, "-p", str(pid), *_BACKTRACE], cwd=Path("/"), env=env, timeout=60)
        except KeyboardInterrupt:  # the thread that started the test gets one too
            return ""
        if "ptrace: Operation not permitted" in step.err:
            return "gdb may not attach to a test here. `sysctl kernel.yama.ptrace_scope=0` allows it."
        return self.described(f"Before it was stopped, {name}", read_frames(step.out))

    def described(self, subject: str, frames: Sequence[Frame]) -> str:
        """Returns the sentence that says where a test was, or an empty one."""
        calls = self._calls(frames)
        return f"{subject} was in {', called by '.join(calls)}" if calls else ""

    def _calls(self, frames: Sequence[Frame]) -> list[str]:
        """Describes the innermost calls. Of the library calls inside the project's own, it keeps the outermost."""
        calls: list[str] = []
        first_own = None
        for function, file, line in frames:
            place = self.workspace.locator.place(file, line, search=False) if file else None
            if place and place.own and first_own is None:
                first_own = len(calls)
            if function != "??":
                calls.append(function[:80] + (f" at {place.location}" if place and place.own else ""))
        return calls[max((first_own or 0) - 1, 0) :][:_MOST_FRAMES]
