"""Compiles the small libraries that are preloaded into a configure, a build or a test."""

from __future__ import annotations

import os
import shutil
import sys
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestrator import owned, process
from orchestrator.digests import digest
from orchestrator.results import files
from orchestrator.results.out import Out
from orchestrator.store.locks import locked

CACHE_VARIABLE = "BUILDPARITY_CACHE_DIR"
_UNSAFE = r"[\s:$,]"


def machine_cache(out: Out, name: str) -> Path:
    """Returns a cache folder for what holds for any project on this machine. Output folders may share it."""
    common = os.environ.get(CACHE_VARIABLE)
    return owned.claim(Path(common).absolute() / name) if common else out.cache(name)


def compiled(out: Out, file: Path, env: Mapping[str, str], for_target: Sequence[str] = ()) -> Path | None:
    """Returns the library of a C file, compiled once, or None if this machine cannot make or preload it.

    `for_target` is a cross compiler and its flags, for a library that an emulated program loads.
    It is not in the store, which could evict it while programs still load it.
    """
    compiler = next(filter(None, (shutil.which(name, path=env.get("PATH")) for name in ("cc", "gcc", "clang"))), None)
    command = list(for_target) or ([compiler] if compiler else [])
    if sys.platform != "linux" or not command:
        return None
    source = file.read_bytes()
    made = machine_cache(out, "preloads") / f"{digest([digest(source), *for_target])}.so"
    with locked(made.with_suffix(".lock")):
        if not made.exists():
            partial = made.with_suffix(f".{uuid.uuid4().hex[:8]}")
            made.with_suffix(".c").write_bytes(source)
            argv = [*command, "-x", "c", "-shared", "-fPIC", "-w", f"{made.stem}.c", "-o", partial.name, "-ldl"]
            step = process.capture(argv, cwd=made.parent, env={"PATH": env.get("PATH", ""), "CCACHE_DISABLE": "1"})
            if not (step.ok and partial.exists()):
                return None
            owned.rename(partial, made)
    return made


def variables(library: Path, env: Mapping[str, str], for_guests: Path | None = None) -> dict[str, str]:
    """Returns the variables that preload one more library into this machine's programs.

    A program that runs in qemu would refuse it with a message. It gets `for_guests` instead, or nothing more.
    """
    own = env.get("LD_PRELOAD", "")
    # qemu splits this variable at commas, and the last entry of a name wins.
    settings = list(filter(None, env.get("QEMU_SET_ENV", "").split(",")))
    in_guests = dict(each.partition("=")[::2] for each in settings).get("LD_PRELOAD", own.partition(",")[0])
    settings.append(f"LD_PRELOAD={_with_library(in_guests, for_guests) if for_guests else in_guests}")
    return {"LD_PRELOAD": _with_library(own, library), "QEMU_SET_ENV": ",".join(settings)}


def _with_library(others: str, library: Path) -> str:
    return f"{others} {files.plain_path(library.parent, _UNSAFE)}/{library.name}".strip()
