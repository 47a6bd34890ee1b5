"""Makes a compiler read a changed copy of a file, a shadow, while the file stays as it is.

clang does so through its virtual file system, and gcc through a small library that is preloaded into it.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path

from orchestrator import owned
from orchestrator.results.files import plain_path
from orchestrator.toolchain.tools import Tools


def c_string(path: Path) -> str:
    """Returns a literal that holds any path."""
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'


def shadow_of(path: str, shadows: Path) -> Path:
    """Returns where the copy of a file lies in a folder of shadows."""
    return Path(f"{shadows}{os.path.realpath(path)}.shadow")


def clang_flags(listing: Path, copies: Mapping[str, Path]) -> list[str]:
    """Writes the list of the copies, by the paths of their files, and returns the flags that give it to clang."""
    roots = [{"type": "file", "name": path, "external-contents": str(copy)} for path, copy in copies.items()]
    overlay = {"version": 0, "use-external-names": False, "roots": roots}
    owned.write_atomically(listing, json.dumps(overlay, ensure_ascii=False))
    return ["-ivfsoverlay", str(listing)]


def preloaded_library(tools: Tools, folder: Path, shadows: Path) -> str:
    """Builds the library for a folder of shadows in `folder`, unless it is there, and returns it for LD_PRELOAD."""
    source, library = Path(__file__).with_name("shadow_files.c"), folder / "shadow_files.so"
    if not library.exists():
        made = tools.scratch_file(".so")
        step = tools.run(["cc", "-shared", "-fPIC", "-w", f"-DSHADOWS={c_string(shadows)}", source, "-o", made])
        if not (step.ok and made.exists()):
            raise tools.failure("cc", step.err)
        owned.rename(made, library)
    return f"{plain_path(folder)}/{library.name}"
