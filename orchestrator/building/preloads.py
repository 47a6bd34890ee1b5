"""Compiles the small libraries that are preloaded into a configure, a build or a test."""

from __future__ import annotations

import os
import shutil
import sys
import uuid
from collections.abc import Mapping
from pathlib import Path

from orchestrator import owned, process
from orchestrator.digests import digest
from orchestrator.results import files
from orchestrator.results.out import Out
from orchestrator.store.locks import locked

CACHE_VARIABLE = "BUILDPARITY_CACHE_DIR"


def machine_cache(out: Out, name: str) -> Path:
    """Returns a cache folder for what holds for any project on this machine. Output folders may share it."""
    common = os.environ.get(CACHE_VARIABLE)
    return owned.claim(Path(common).absolute() / name) if common else out.cache(name)


def compiled(out: Out, file: Path, env: Mapping[str, str]) -> Path | None:
    """Returns the library of a C file, compiled once, or None if this machine cannot make or preload it.

    It is not in the store, which could evict it while programs still load it.
    """
    compiler = next(filter(None, (shutil.which(name, path=env.get("PATH")) for name in ("cc", "gcc", "clang"))), None)
    if sys.platform != "linux" or not compiler:
        return None
    source = file.read_bytes()
    made = machine_cache(out, "preloads") / f"{digest(source)}.so"
    with locked(made.with_suffix(".lock")):
        if not made.exists():
            partial = made.with_suffix(f".{uuid.uuid4().hex[:8]}")
            made.with_suffix(".c").write_bytes(source)
            argv = [compiler, "-shared", "-fPIC", "-w", f"{made.stem}.c", "-o", partial.name, "-ldl"]
            step = process.capture(argv, cwd=made.parent, env={"PATH": env.get("PATH", ""), "CCACHE_DISABLE": "1"})
            if not (step.ok and partial.exists()):
                return None
            owned.rename(partial, made)
    return made


def preload_list(library: Path, env: Mapping[str, str]) -> str:
    """Returns LD_PRELOAD with one more library."""
    return f"{env.get('LD_PRELOAD', '')} {files.plain_path(library.parent)}/{library.name}".strip()
