"""Everything that rests on Linux's LD_PRELOAD: backtraces through gdb, and sanitizer runtimes inside Python."""

from __future__ import annotations

import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from orchestrator import owned, process
from orchestrator.diagnostics.stacks import Stack
from orchestrator.errors import NotCheckedError
from orchestrator.sources.files import read_text
from orchestrator.testing.gdb_frames import SIGNAL_FRAME, stack_below_signal
from orchestrator.toolchain.compiler import detect

Env = Mapping[str, str]

NEEDS_RUNTIME_FIRST = re.compile(r"runtime does not come first|tsan\S*: cannot allocate memory in static TLS")
_HOOK = "libbuildparity-crash-hook.so"


def _add(env: Env, name: str, value: str, *, first: bool = False) -> dict[str, str]:
    parts = [value, env.get(name)] if first else [env.get(name), value]
    return {**env, name: ":".join(filter(None, parts))}


def with_runtime(env: Env, sanitizer: str | None, compiler: str) -> Env:
    """Loads a sanitizer's runtime into programs that were built without it, such as Python."""
    if sanitizer not in ("address", "thread") or sys.platform != "linux":
        return env
    found = detect(compiler, env)
    runtime = found.runtime(sanitizer)
    if not runtime:
        raise NotCheckedError(f"{Path(compiler).name} has no shared library of it", "Install the sanitizer's runtime.")
    # The runtime looks up __cxa_throw as it starts, long before a C++ extension is loaded.
    libraries = filter(None, [runtime, found.library(["libstdc++.so", "libstdc++.so.6"])])
    # An interpreter leaks by design.
    env = _add(env, "ASAN_OPTIONS", "detect_leaks=0", first=True)
    return _add(env, "LD_PRELOAD", ":".join(map(str, libraries)), first=True)


def for_guests(env: Env) -> Env:
    """Turns off the search for leaks, which needs ptrace, and so fails every test that runs in qemu."""
    return _add(env, "ASAN_OPTIONS", "detect_leaks=0", first=True)


def read_backtrace(text: str) -> Stack:
    """Returns the stack of the thread that got the signal, from what the crash hook wrote."""
    thread = next((part for part in text.split("\nThread ") if SIGNAL_FRAME in part), "")
    return stack_below_signal(thread, aborted=text.startswith("aborted\n"))


class Debugger:
    """Takes the stack of a crashing test with gdb, which a preloaded hook calls."""

    def __init__(self, folder: Path, compiler: str, env: Env) -> None:
        gdb = shutil.which("gdb", path=env.get("PATH"))
        if sys.platform != "linux":
            raise NotCheckedError("backtraces are only taken on Linux", "")
        if not gdb:
            raise NotCheckedError(
                "gdb is not on PATH",
                "Install gdb. With it, crashes and library assertions name the project's own line.",
            )
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        texts = {"GDB": gdb, "FOLDER": str(folder)}
        escaped = {name: "".join(f"\\{byte:03o}" for byte in text.encode()) for name, text in texts.items()}
        source = "".join(f'#define {name} "{text}"\n' for name, text in escaped.items())
        source += Path(__file__).with_name("crash_hook.c").read_text(encoding="utf-8")
        (folder / "hook.c").write_text(source, encoding="utf-8")
        argv = [compiler, "-x", "c", "-D_GNU_SOURCE", "-shared", "-fPIC", "hook.c", "-o", _HOOK, "-ldl"]
        if not process.run(argv, cwd=folder, env=env, log=folder / "hook.log", timeout=120).ok:
            raise NotCheckedError(
                "the crash hook for gdb did not compile",
                "Check that the cell's compiler can build a shared library from C.",
            )

    def stacks(self, env: Env, rerun: Callable[[Env], object]) -> list[Stack]:
        """Returns the stack of each crash during `rerun`. The last comes first, as others may be death tests."""
        # Through a link, as LD_PRELOAD cannot hold a path with a space or a colon.
        with tempfile.TemporaryDirectory() as plain:
            link = Path(plain, _HOOK)
            link.symlink_to(self._folder / _HOOK)
            rerun(_add(_add(env, "LD_PRELOAD", str(link)), "ASAN_OPTIONS", "verify_asan_link_order=0"))
        dumps = sorted(self._folder.glob("*.txt"), key=lambda path: path.stat().st_mtime_ns)
        texts = [read_text(dump) for dump in dumps]
        for dump in dumps:
            owned.remove(dump)
        if any("ptrace: " in text for text in texts):
            raise NotCheckedError(
                "this machine does not let gdb attach to a process",
                "Allow ptrace, as with `--cap-add SYS_PTRACE` for a container.",
            )
        if texts and not any("\n#0 " in text for text in texts):
            raise NotCheckedError("gdb printed no stack", "Check that gdb works by itself.")
        return [read_backtrace(text) for text in reversed(texts)]
