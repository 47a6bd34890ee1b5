"""Divides the cells among jobs, and says what each job has to install."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.digests import digest
from orchestrator.matrix.builders import Commands
from orchestrator.matrix.cells import Cell, variable_name
from orchestrator.matrix.config import Spec
from orchestrator.text import some

MOST_JOBS = 256  # GitHub's limit for one matrix
LONGEST_NAME = 100  # it goes into an artifact's name and a cache key

_CLANG = re.compile(r"clang(?:\+\+)?(-[0-9]+)?")
_GCC = re.compile(r"(?:([a-z0-9_]+-linux-gnu[a-z0-9]*)-)?(gcc|g\+\+)(-[0-9]+)?")
_MAKES_CONFIGURE = re.compile(r"autoreconf|autogen|bootstrap")
_PACKAGES = {
    **{name: name for name in ("ccache", "gdb", "meson", "make", "autoconf", "automake")},
    "cc": "build-essential",
    "c++": "build-essential",
    "libtoolize": "libtool",
    "python3-config": "python3-dev",
}
_USUAL = {"C": ("CC", "cc"), "CXX": ("CXX", "c++")}


@dataclass(frozen=True)
class Job:
    """One job of a workflow: its cells, and the tools that they need."""

    name: str
    cells: list[str]
    tools: list[str]
    """Each is `program=package`. The Debian package is installed where the program is missing."""
    sanitizing_clangs: list[str]
    """clang, unlike gcc, comes without its sanitizer runtime."""


def jobs(spec: Spec, cells: Sequence[Cell]) -> list[Job]:
    count = min(len(cells), MOST_JOBS)
    return [job(spec, cells[len(cells) * index // count : len(cells) * (index + 1) // count]) for index in range(count)]


def job(spec: Spec, cells: Sequence[Cell]) -> Job:
    programs = ["ccache", "gdb", *(name for cell in cells for name in _compilers(cell)), *_backend_compilers(spec)]
    programs += _builders_tools(spec)
    tools = [f"{name}={package}" for name in dict.fromkeys(programs) if (package := _package(name))]
    clangs = {
        name.replace("++", "")
        for cell in cells
        if cell.sanitizer
        for name in _compilers(cell)
        if _CLANG.fullmatch(name)
    }
    name = some([cell.id for cell in cells], 1)
    if len(name) > LONGEST_NAME:
        name = f"{name[: LONGEST_NAME - 9]}-{digest(name, 8)}"
    return Job(name, [cell.id for cell in cells], tools, sorted(clangs))


def _builders_tools(spec: Spec) -> list[str]:
    if isinstance(spec.builder, Commands):
        makes_configure = _MAKES_CONFIGURE.search(str(spec.builder.configure))
        return ["make", *(["autoconf", "automake", "libtoolize"] if makes_configure else [])]
    if spec.builder == "pip":
        # Outside a container, the job's Python comes with its headers.
        return ["python3-config"] if spec.ci.container else []
    return ["meson"] if spec.builder == "meson" or any(suite.runner == "meson" for suite in spec.tests) else []


def _compilers(cell: Cell) -> list[str]:
    variables = {variable_name(key): value for key, value in cell.cmake.items()}
    return [
        variables.get(f"CMAKE_{language}_COMPILER") or cell.compilers.get(language) or cell.env.get(variable) or usual
        for language, (variable, usual) in _USUAL.items()
    ]


def _backend_compilers(spec: Spec) -> list[str]:
    """Plain clang can probe HIP macros. The other devices' compilers are left to `ci.setup`."""
    backends = [backend for macro in spec.audits.macros for backend in macro.backends]
    return [backend.compiler or "clang++" for backend in backends if backend.compiler or backend.name == "hip"]


def _package(program: str) -> str | None:
    if match := _CLANG.fullmatch(program):
        return f"clang{match[1] or ''}"
    if match := _GCC.fullmatch(program):
        target, driver, version = match.groups("")
        return driver + version + (target and f"-{target.replace('_', '-')}")
    return _PACKAGES.get(program)
