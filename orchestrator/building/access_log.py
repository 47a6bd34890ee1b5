"""Which files a configure or build really reads and writes, as seen by a library that is preloaded into it."""

from __future__ import annotations

import os
import re
import shutil
import sys
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from orchestrator import process
from orchestrator.digests import digest
from orchestrator.results.files import plain_path
from orchestrator.results.out import Out

SWITCH = "BUILDPARITY_ACCESS_LOG"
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
    compiler = next(filter(None, (shutil.which(name, path=env.get("PATH")) for name in ("cc", "gcc", "clang"))), None)
    if sys.platform != "linux" or not compiler or env.get(SWITCH) == "off" or _OTHER_WORD_SIZE.search(settings):
        return None
    source = (files("orchestrator.templates") / "access_log.c").read_bytes()
    made = out.cache("access-log") / f"{digest(source)}.so"
    with out.lock("access-log"):
        if not made.exists():
            partial = made.with_suffix(f".{uuid.uuid4().hex[:8]}")
            made.with_suffix(".c").write_bytes(source)
            argv = [compiler, "-shared", "-fPIC", "-w", f"{made.stem}.c", "-o", partial.name, "-ldl"]
            step = process.capture(argv, cwd=made.parent, env={"PATH": env.get("PATH", ""), "CCACHE_DISABLE": "1"})
            if not (step.ok and partial.exists()):
                return None
            partial.replace(made)
    return made


def logging_to(log: Path, preloaded: Path, env: Mapping[str, str]) -> dict[str, str]:
    """An environment in which programs append to `log`."""
    log.touch()
    own = env.get("LD_PRELOAD", "")
    return {
        **env,
        SWITCH: str(log),
        "BUILDPARITY_OWN_PRELOAD": own,
        "LD_PRELOAD": f"{own} {plain_path(preloaded.parent)}/{preloaded.name}".strip(),
        "ASAN_OPTIONS": ":".join(filter(None, ["verify_asan_link_order=0", env.get("ASAN_OPTIONS")])),
    }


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
