"""Records which files a configure or build reads, looks for and writes, through a preloaded library."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from orchestrator.building import preloads
from orchestrator.results.out import Out

SWITCH = "BUILDPARITY_ACCESS_LOG"
_USERS_PRELOAD = "BUILDPARITY_OWN_PRELOAD"
# Their programs would refuse the library, with a message that a feature check could take for its answer.
_OTHER_WORD_SIZE = re.compile(r"-mx?32\b")
_GO_PROGRAM = re.compile(rb"\x04\0\0\0Go\0\0")


@dataclass
class Accesses:
    """The absolute paths that were used, as the programs spelled them. ninja's own compile steps are left out."""

    read: set[str] = field(default_factory=set)
    looked_at: set[str] = field(default_factory=set)
    """Those that were only asked about, whether or not they exist."""
    probed: set[str] = field(default_factory=set)
    """The same for CMake itself, which only wants to know whether they exist."""
    listed: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    """These are real paths."""
    compiled: set[str] = field(default_factory=set)
    read_by_step: dict[str, set[str]] = field(default_factory=dict)
    written_by_step: dict[str, set[str]] = field(default_factory=dict)
    """Both have each of ninja's steps that ran, by a hash of its command."""
    unseen: str = ""
    """A program whose use of files the log does not show, if one ran."""


def library(out: Out, env: Mapping[str, str], settings: str) -> Path | None:
    """Returns the compiled library, or None if it cannot be used with this machine or these `settings`."""
    if env.get(SWITCH) == "off" or _OTHER_WORD_SIZE.search(settings):
        return None
    return preloads.compiled(out, Path(__file__).with_name("access_log.c"), env)


def logging_to(log: Path, preloaded: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Returns an environment in which programs append to `log`."""
    return {
        **env,
        SWITCH: str(log),
        "BUILDPARITY_STEP": "",
        _USERS_PRELOAD: env.get("LD_PRELOAD", ""),
        **preloads.variables(preloaded, env),
        "ASAN_OPTIONS": ":".join(filter(None, ["verify_asan_link_order=0", env.get("ASAN_OPTIONS")])),
    }


def is_only_preload(env: Mapping[str, str]) -> bool:
    """Returns whether an environment has the access log, and no library of the user's beside it."""
    return env.get(_USERS_PRELOAD) == ""


def add(log: Path, read: Iterable[str], looked_at: Iterable[str], listed: Iterable[str]) -> None:
    """Logs the paths that a step would have used, had it run."""
    kinds = {b"r": read, b"s": looked_at, b"l": listed}
    with log.open("ab", buffering=0) as stream:
        stream.write(b"".join(kind + os.fsencode(path) + b"\0" for kind, paths in kinds.items() for path in paths))


def add_process(log: Path, pid: int) -> None:
    """Logs a process as traced, although it ends before the library starts in it."""
    with log.open("ab", buffering=0) as stream:
        stream.write(b"p%d/\0" % pid)


def _entries(log: Path) -> Iterator[bytes]:
    with log.open("rb") as stream:
        rest = b""
        while chunk := stream.read(1 << 20):
            *whole, rest = (rest + chunk).split(b"\0")
            yield from filter(None, whole)


def _bypasses_library(program: str) -> bool:
    """Returns whether a program makes its own system calls, as those in Go do, and qemu for the program in it."""
    if Path(program).name.startswith("qemu-"):
        return True
    with suppress(OSError), Path(program).open("rb") as stream:
        return bool(_GO_PROGRAM.search(stream.read(4096)))
    return False


def _untraced(events: Sequence[bytes]) -> Iterator[str]:
    """Yields the programs that were started and never reported that they have the library."""
    waiting: dict[bytes, bytes] = {}
    answered = set()
    for event in events:
        pid, _, name = event[1:].partition(b"/")
        if event.startswith(b"p"):
            answered.add(pid)
            waiting.pop(pid, None)
        # A new process may answer before its parent has logged it.
        elif event.startswith(b"x") or pid not in answered:
            waiting[pid] = name
    if not answered:
        yield "the build"
    # These only start other programs. The folders that sccache's compilers search are recorded anyway.
    yield from (os.fsdecode(name) for name in waiting.values() if not name.endswith((b"sccache", b"ninja")))


def read(log: Path) -> Accesses:
    """Parses an access log."""
    found, entries, events = Accesses(), set(), []
    for entry in _entries(log):
        if entry[0] in b"xXp":
            events.append(entry)
        else:
            entries.add(entry)
    programs: set[str] = set()
    kinds = {"r": found.read, "s": found.looked_at, "l": found.listed, "w": found.written, "c": found.compiled}
    kinds |= {"k": found.probed, "e": programs, "b": set()}
    for text in map(os.fsdecode, entries):
        step, slash, rest = text[1:].partition("/")
        rest = rest.rstrip("/")
        kinds.get(text[0], set()).add(slash + rest)
        if step:
            reads, writes = (each.setdefault(step, set()) for each in (found.read_by_step, found.written_by_step))
            (writes if text[0] == "w" else reads).add(slash + rest)
    found.read |= programs | found.compiled
    found.unseen = next(chain(_untraced(events), filter(_bypasses_library, sorted(programs))), "")
    return found
