"""Which files a configure or build really reads and writes, as seen by a library that is preloaded into it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.building import preloads
from orchestrator.results.out import Out

SWITCH = "BUILDPARITY_ACCESS_LOG"
_USERS_PRELOAD = "BUILDPARITY_OWN_PRELOAD"
# Their programs would refuse the library, with a message that a feature check could take for its answer.
_OTHER_WORD_SIZE = re.compile(r"-mx?32\b")


@dataclass
class Accesses:
    """The real paths of the files that were used. ninja's own compile steps are left out."""

    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    compiled: set[str] = field(default_factory=set)


def library(out: Out, env: Mapping[str, str], settings: str) -> Path | None:
    """The library, compiled once. None where it cannot be used with this machine or these `settings`."""
    if env.get(SWITCH) == "off" or _OTHER_WORD_SIZE.search(settings):
        return None
    return preloads.compiled(out, "access_log.c", env)


def logging_to(log: Path, preloaded: Path, env: Mapping[str, str]) -> dict[str, str]:
    """An environment in which programs append to `log`."""
    log.touch()
    return {
        **env,
        SWITCH: str(log),
        _USERS_PRELOAD: env.get("LD_PRELOAD", ""),
        "LD_PRELOAD": preloads.preload_list(preloaded, env),
        "ASAN_OPTIONS": ":".join(filter(None, ["verify_asan_link_order=0", env.get("ASAN_OPTIONS")])),
    }


def is_only_preload(env: Mapping[str, str]) -> bool:
    """Whether an environment has the access log, and no library of the user's beside it."""
    return env.get(_USERS_PRELOAD) == ""


def add_reads(log: Path, paths: Iterable[str]) -> None:
    """Logs the files that a step would have read, had it run."""
    with log.open("ab", buffering=0) as stream:
        stream.write(b"".join(b"r%b\0" % os.fsencode(path) for path in paths))


def read(log: Path) -> Accesses:
    found = Accesses()
    entries: set[bytes] = set()
    with log.open("rb") as stream:
        rest = b""
        while chunk := stream.read(1 << 20):
            *whole, rest = (rest + chunk).split(b"\0")
            entries.update(whole)
    for entry in entries:
        path = os.fsdecode(entry[1:])
        (found.written if entry.startswith(b"w") else found.read).add(path)
        if entry.startswith(b"c"):
            found.compiled.add(path)
    return found
