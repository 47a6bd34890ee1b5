"""Takes the stacks of guests, the programs that run in qemu, through the gdb stub that qemu has."""

from __future__ import annotations

import os
import re
import shutil
import signal
import socket
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from orchestrator import owned, process
from orchestrator.diagnostics.stacks import Frame, Stack
from orchestrator.errors import NotCheckedError
from orchestrator.sources.files import read_text
from orchestrator.testing.emulation import is_emulator
from orchestrator.testing.gdb_frames import BATCH, PLAIN_FRAMES, read_frames, stack_below_signal
from orchestrator.toolchain.compiler import Compiler
from orchestrator.toolchain.machines import is_foreign

Env = Mapping[str, str]

_GUESTS_AT_ONCE = 3
_MOST_STOPS = 8
_STOP = "\nbuildparity: next stop\n"
_CAUSE = re.compile(r"(?:received signal (SIG[A-Z]+)|Breakpoint 1\b[.\d]*,)")
_UNKNOWN_MACHINE = re.compile(r"unknown architecture|Architecture rejected|Truncated register|packet reply is too long")
_INSTALL = (
    "Install gdb-multiarch or the toolchain's gdb. With it, crashes and library assertions name the project's own line."
)


class OutOfReachError(NotCheckedError):
    """This test started no guest that gdb could follow. Another test may."""


class _Guest(NamedTuple):
    pid: int
    program: Path
    prefix: str
    """The folder in which qemu looks for the target's libraries."""


class _Stop(NamedTuple):
    signal: str
    text: str


def _guest(child: process.Child, stub: Path) -> _Guest | None:
    """Returns a process as a guest, if it is a qemu that was told to wait at this socket."""
    if not is_emulator(child.pid):
        return None
    entries = (entry.partition("=") for entry in read_text(f"/proc/{child.pid}/environ").split("\0"))
    env, cwd = {name: value for name, _, value in entries}, Path(f"/proc/{child.pid}/cwd")
    for index, word in enumerate(child.argv if env.get("QEMU_GDB") == str(stub) else ()):
        if is_foreign(cwd / word):
            options = child.argv[:index]
            prefix = options[options.index("-L") + 1] if "-L" in options[:-1] else env.get("QEMU_LD_PREFIX", "/")
            return _Guest(child.pid, (cwd / word).resolve(), str((cwd / prefix).resolve()))
    return None


class _Stubs:
    """The sockets at which the guests of one run wait for gdb. All of them open it under one name."""

    def __init__(self, folder: Path) -> None:
        self.name = owned.claim(folder) / "stub"
        self.is_over = threading.Event()
        self._lock = threading.Lock()
        self._taken: set[int] = set()
        self._count = 0

    def take(self) -> tuple[Path, _Guest | None] | None:
        """Moves a waiting guest's socket aside, which frees the name for the next guest."""
        with self._lock:
            if not self.name.exists():
                return None
            # A fork of a guest has no stub.
            new = (each for each in process.descendants(os.getpid()) if self._taken.isdisjoint(each[:2]))
            guest = next(filter(None, (_guest(each, self.name) for each in new)), None)
            self._taken |= {guest.pid} if guest else set()
            self._count += 1
            moved = self.name.with_name(str(self._count))
            owned.rename(self.name, moved)
            return moved, guest


def _release(stub: Path) -> None:
    """Lets a guest run on, which would otherwise wait for ever if gdb did not get to it."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(stub))


def _interrupt(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGINT)


class GuestDebugger:
    """Runs a test again with gdb attached to each of its guests, behind any runner or script."""

    def __init__(self, compiler: Compiler, libraries: Iterable[Path], env: Env, timeout: float) -> None:
        """`libraries` are the cell's own shared ones."""
        names = (compiler.tool("gdb"), "gdb-multiarch", "gdb")
        found = (shutil.which(name, path=env.get("PATH")) for name in names[names[0] == "gdb" :])
        if not (gdb := next(filter(None, found), None)):
            raise NotCheckedError(f"no gdb for {compiler.target} is on PATH", _INSTALL)
        self._gdb, self._target, self._timeout = gdb, compiler.target, timeout
        # The toolchain's gdb may need its own libraries or its Python.
        self._env = {**env, "LC_ALL": "C.UTF-8"}
        self._folders = ":".join(dict.fromkeys(str(path.parent) for path in libraries))

    def stacks(self, env: Env, rerun: Callable[[Env], object]) -> list[Stack]:
        """Returns the stack of each crash during `rerun`. The last comes first, as a program may survive a signal."""
        crashes = (stop for stop in reversed(self._stops(env, rerun, None)) if stop.signal != "SIGINT")
        return [stack_below_signal(text, name in ("SIGABRT", "SIGILL", "SIGTRAP")) for name, text in crashes]

    def calls_after(self, seconds: float, env: Env, rerun: Callable[[Env], object]) -> list[list[Frame]]:
        """Returns the calls of each guest that is still running after that time."""
        return [read_frames(stop.text) for stop in self._stops(env, rerun, seconds) if stop.signal == "SIGINT"]

    def _stops(self, env: Env, rerun: Callable[[Env], object], patience: float | None) -> list[_Stop]:
        outputs: list[str] = []
        # Not in the cell's folder, whose path may be too long for a socket.
        with tempfile.TemporaryDirectory() as folder:
            stubs = _Stubs(Path(folder))

            def run() -> None:
                try:
                    rerun({**env, "QEMU_GDB": str(stubs.name)})
                finally:
                    stubs.is_over.set()

            serve: Callable[[], None] = partial(self._serve, stubs, patience, outputs)
            jobs = [run, *[serve] * _GUESTS_AT_ONCE]
            process.in_threads(lambda job: job(), jobs, len(jobs))
        return self._read(outputs)

    def _serve(self, stubs: _Stubs, patience: float | None, outputs: list[str]) -> None:
        while not stubs.is_over.wait(0.02):
            if taken := stubs.take():
                stub, guest = taken
                try:
                    outputs += [self._follow(stub, guest, patience)] if guest else []
                finally:
                    _release(stub)

    def _follow(self, stub: Path, guest: _Guest, patience: float | None) -> str:
        """Returns what gdb prints while a guest runs."""
        # The first stop of a guest that hangs is enough. gdb ends it as it leaves.
        stops = 1 if patience else _MOST_STOPS
        commands = [
            f"set sysroot {guest.prefix}",
            f"set solib-search-path {self._folders}",
            "set breakpoint pending on",
            "handle all nostop noprint pass",
            "handle SIGABRT SIGSEGV SIGBUS SIGILL SIGFPE stop print",
            f"target remote {stub}",
            "break abort",  # on bare metal, it raises no signal
            *["echo " + _STOP.replace("\n", "\\n"), "continue", "bt 200"] * stops,
        ]
        argv = [self._gdb, *BATCH, *PLAIN_FRAMES, *(word for command in commands for word in ("-ex", command))]
        timer = threading.Timer(patience or 0, _interrupt, [guest.pid])
        try:
            if patience:
                timer.start()
            step = process.capture([*argv, guest.program], cwd=Path("/"), env=self._env, timeout=self._timeout)
        finally:
            timer.cancel()
        return step.out + step.err

    def _read(self, outputs: list[str]) -> list[_Stop]:
        if not outputs:
            raise OutOfReachError("their tests do not run in qemu's user mode, the one emulator that gdb follows", "")
        if any(_UNKNOWN_MACHINE.search(output) for output in outputs):
            raise NotCheckedError(f"{Path(self._gdb).name} does not know {self._target}", _INSTALL)
        if not any(re.search(r"^#0 |exited (normally|with code)", output, re.MULTILINE) for output in outputs):
            raise NotCheckedError("gdb printed no stack", "Check that gdb works by itself.")
        parts = (part for output in outputs for part in output.split(_STOP)[1:])
        return [_Stop(cause[1] or "SIGABRT", part) for part in parts if (cause := _CAUSE.search(part))]
