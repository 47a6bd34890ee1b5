"""The flags of a cell that belong to its toolchain, and not to single compilations."""

from __future__ import annotations

import re
from collections.abc import Mapping

from orchestrator.matrix.cells import Cell
from orchestrator.toolchain.compiler import detect

_TOOLCHAIN_FLAG = re.compile(r"-m(?!llvm)|-stdlib=|--target=|--sysroot=|--gcc-toolchain=")


def toolchain_flags(cell: Cell) -> list[str]:
    """Returns the flags that choose a target or a runtime, which compiler detection and checks must see."""
    return [word for word in cell.flag_words if _TOOLCHAIN_FLAG.match(word)]


def shared_runtime_flags(compiler: str, env: Mapping[str, str]) -> list[str]:
    """Returns the link flags with which a sanitizer's runtime is a shared library, as gcc's is.

    clang's default, a runtime inside each program, leaves a library with undefined symbols, and unusable from Python.
    """
    found = detect(compiler, env)
    if found.family != "clang":
        return []
    runtime = found.runtime("address")
    return ["-shared-libsan", *([f"-Wl,-rpath,{runtime.parent}"] if runtime else [])]
