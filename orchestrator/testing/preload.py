"""Everything that rests on Linux's LD_PRELOAD: backtraces through gdb, and sanitizer runtimes inside Python."""

from __future__ import annotations

import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from importlib.resources import files
from pathlib import Path

from orchestrator import process
from orchestrator.sources.files import read_text

Env = Mapping[str, str]
Frames = list[tuple[str, int]]

NEEDS_RUNTIME_FIRST = re.compile(r"runtime does not come first|tsan\S*: cannot allocate memory in static TLS")
_HOOK = "libbuildparity-crash-hook.so"
_RUNTIMES = {"address": "asan", "thread": "tsan"}


class RuntimeQueryError(Exception):
    """The compiler did not say where its sanitizer runtime is."""


def _add(env: Env, name: str, value: str, *, first: bool = False) -> dict[str, str]:
    parts = [value, env.get(name)] if first else [env.get(name), value]
    return {**env, name: ":".join(filter(None, parts))}


def with_runtime(env: Env, sanitizer: str | None, compiler: str) -> Env:
    """Loads a sanitizer's runtime into programs that were built without it, such as Python."""
    if sanitizer not in _RUNTIMES or sys.platform != "linux":
        return env
    short = _RUNTIMES[sanitizer]

    def ask(option: str) -> Path:
        step = process.capture([compiler, option], cwd=Path("/"), env=env)
        if not (step.ok and step.out.strip() and step.out.endswith("\n")):
            raise RuntimeQueryError(f"`{Path(compiler).name} {option}` gave no whole answer")
        return Path(step.out.strip())

    machine = str(ask("-dumpmachine")).partition("-")[0]
    names = [f"libclang_rt.{short}-{machine}.so", f"libclang_rt.{short}.so", f"lib{short}.so"]
    runtime = next((path for name in names if (path := ask(f"-print-file-name={name}")).is_absolute()), None)
    if not runtime:
        return env
    # The runtime looks up __cxa_throw as it starts, long before a C++ extension is loaded.
    libraries = [path for path in (runtime, ask("-print-file-name=libstdc++.so")) if path.is_absolute()]
    # An interpreter leaks by design.
    env = _add(env, "ASAN_OPTIONS", "detect_leaks=0", first=True)
    return _add(env, "LD_PRELOAD", ":".join(map(str, libraries)), first=True)


def read_backtrace(text: str) -> Frames:
    """The frames with a line, innermost first, of the thread that got the signal."""
    thread = next((part for part in text.split("\nThread ") if "<signal handler called>" in part), "")
    frames = (line.rpartition(" at ")[2].rpartition(":") for line in thread.split("\n") if line.startswith("#"))
    # Relative paths are those of system libraries, whose sources are not here.
    return [(file, int(line)) for file, _, line in frames if line.isascii() and line.isdigit() and file[:1] == "/"]


class DebuggerError(Exception):
    """The text says why there can be no backtraces."""


class Debugger:
    """Takes the stack of a crashing test with gdb, which a preloaded hook calls."""

    def __init__(self, folder: Path, compiler: str, env: Env) -> None:
        gdb = shutil.which("gdb", path=env.get("PATH"))
        if sys.platform != "linux":
            raise DebuggerError("backtraces are only taken on Linux")
        if not gdb:
            raise DebuggerError("gdb is not on PATH")
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        texts = {"GDB": gdb, "FOLDER": str(folder)}
        escaped = {name: "".join(f"\\{byte:03o}" for byte in text.encode()) for name, text in texts.items()}
        source = "".join(f'#define {name} "{text}"\n' for name, text in escaped.items())
        source += (files("orchestrator.templates") / "crash_hook.c").read_text(encoding="utf-8")
        (folder / "hook.c").write_text(source, encoding="utf-8")
        argv = [compiler, "-x", "c", "-D_GNU_SOURCE", "-shared", "-fPIC", "hook.c", "-o", _HOOK]
        if not process.run(argv, cwd=folder, env=env, log=folder / "hook.log", timeout=120).ok:
            raise DebuggerError("the crash hook for gdb did not compile")

    def backtrace(self, env: Env, rerun: Callable[[Env], object]) -> Frames:
        """The stack of the last process that crashes during `rerun`. Earlier ones may be death tests."""
        # Through a link, as LD_PRELOAD cannot hold a path with a space or a colon.
        with tempfile.TemporaryDirectory() as plain:
            link = Path(plain, _HOOK)
            link.symlink_to(self._folder / _HOOK)
            rerun(_add(_add(env, "LD_PRELOAD", str(link)), "ASAN_OPTIONS", "verify_asan_link_order=0"))
        dumps = sorted(self._folder.glob("*.txt"), key=lambda path: path.stat().st_mtime_ns)
        texts = [read_text(dump) for dump in dumps]
        for dump in dumps:
            dump.unlink()
        if any("ptrace: " in text for text in texts):
            raise DebuggerError("this machine does not let gdb attach to a process")
        if texts and not any("\n#0 " in text for text in texts):
            raise DebuggerError("gdb printed no stack")
        # A wrapper that passes its child's signal on has no lines of its own.
        return [frame for text in reversed(texts) for frame in read_backtrace(text)]
