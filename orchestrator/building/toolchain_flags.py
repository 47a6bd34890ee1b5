"""The flags of a cell that belong to its toolchain, and not to single compilations."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from orchestrator import process
from orchestrator.matrix.cells import Cell

_TOOLCHAIN_FLAG = re.compile(r"-m(?!llvm)|-stdlib=|--target=|--sysroot=|--gcc-toolchain=")


def toolchain_flags(cell: Cell) -> list[str]:
    """Those that choose a target or a runtime, which compiler detection and feature checks must see."""
    return [word for word in cell.flag_words if _TOOLCHAIN_FLAG.match(word)]


def _ask(compiler: str, option: str, env: Mapping[str, str]) -> str:
    """Empty if there is no whole answer."""
    step = process.capture([compiler, option], cwd=Path("/"), env=env)
    return step.out.strip() if step.ok and step.out.endswith("\n") else ""


def shared_runtime_flags(compiler: str, env: Mapping[str, str]) -> list[str] | None:
    """The link flags with which a sanitizer's runtime is a shared library, as gcc's is. None if that cannot be told.

    clang's default, a runtime inside each program, leaves a library with undefined symbols, and unusable from Python.
    """
    version = _ask(compiler, "--version", env)
    if "clang" not in version:
        return [] if version else None
    machine = _ask(compiler, "-dumpmachine", env).partition("-")[0]
    names = (f"libclang_rt.asan-{machine}.so", "libclang_rt.asan.so")
    answers = [_ask(compiler, f"-print-file-name={name}", env) for name in names]
    if not (machine and all(answers)):
        return None
    return ["-shared-libsan", *(f"-Wl,-rpath,{Path(path).parent}" for path in answers if Path(path).is_absolute())]
