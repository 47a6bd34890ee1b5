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
from orchestrator.workflows.machines import Machine, by_machine

MOST_JOBS = 256  # GitHub's limit for one matrix
LONGEST_NAME = 100  # it goes into an artifact's name and a cache key

_CLANG = re.compile(r"clang(?:\+\+)?(-[0-9]+)?")
_GCC = re.compile(r"(?:([a-z0-9_]+-linux-gnu[a-z0-9]*)-)?(gcc|g\+\+)(-[0-9]+)?")
_MAKES_CONFIGURE = re.compile(r"autoreconf|autogen|bootstrap")
_PACKAGES = {
    **{name: name for name in ("ccache", "gdb", "meson", "make", "autoconf", "automake", "pkg-config")},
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
    clangs: list[str]
    """Each is `clang:part`. Debian has these parts in packages of their own: `modules`, `sanitizers` and `libc++`."""


@dataclass(frozen=True)
class JobGroup:
    """The jobs that run on one kind of machine."""

    suffix: str
    """Ends the ids of the group's jobs in the workflow."""
    machine: Machine
    jobs: list[Job]
    whole: Job
    """All its cells in one job, for bisecting."""


def job_groups(spec: Spec, builder: str, cells: Sequence[Cell]) -> list[JobGroup]:
    groups = []
    for number, (machine, own) in enumerate(by_machine(spec.ci, cells).items(), 1):
        tools = ["ccache", "gdb", *_backend_compilers(spec), *_builders_tools(spec, builder, machine)]
        count = min(len(own), MOST_JOBS)
        shares = (own[len(own) * index // count : len(own) * (index + 1) // count] for index in range(count))
        jobs = [_job(share, tools) for share in shares]
        groups.append(JobGroup(f"-{number}" if number > 1 else "", machine, jobs, _job(own, tools)))
    return groups


def _job(cells: Sequence[Cell], common_tools: Sequence[str]) -> Job:
    programs = [*common_tools, *(name for cell in cells for name in _compilers(cell))]
    tools = [f"{name}={package}" for name in dict.fromkeys(programs) if (package := _package(name))]
    name = some([cell.id for cell in cells], 1)
    if len(name) > LONGEST_NAME:
        name = f"{name[: LONGEST_NAME - 9]}-{digest(name, 8)}"
    return Job(name, [cell.id for cell in cells], tools, sorted(set().union(*map(_clang_parts, cells))))


def _clang_parts(cell: Cell) -> set[str]:
    # CMake scans every C++20 file for modules, whether or not the project has any.
    parts = ["modules", *(["sanitizers"] if cell.sanitizer else [])]
    if "-stdlib=libc++" in " ".join([*cell.flags, *cell.cmake.values(), *cell.env.values()]):
        parts.append("libc++")
    clangs = [name.replace("++", "") for name in _compilers(cell) if _CLANG.fullmatch(name)]
    return {f"{clang}:{part}" for clang in clangs for part in parts}


def _builders_tools(spec: Spec, builder: str, machine: Machine) -> list[str]:
    if isinstance(spec.builder, Commands):
        makes_configure = _MAKES_CONFIGURE.search(str(spec.builder.configure))
        return ["make", *(["autoconf", "automake", "libtoolize", "pkg-config"] if makes_configure else [])]
    if builder == "pip":
        # The Python of setup-python comes with its headers.
        return ["python3-config"] if machine.may_use_own_python else []
    uses_meson = builder == "meson" or any(suite.runner == "meson" for suite in spec.tests)
    return ["meson", "pkg-config"] if uses_meson else []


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
