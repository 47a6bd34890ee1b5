"""Compiles, without linking, the files of a cell that NDEBUG can change."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from orchestrator import process
from orchestrator.audits.liveness import is_standard_header
from orchestrator.audits.subject import Subject
from orchestrator.building.diagnose import machine_trouble, step_failures
from orchestrator.core.code import without_comments
from orchestrator.errors import NoVerdictError
from orchestrator.model import Failure
from orchestrator.tools.compiler import Unit
from orchestrator.tools.sources import read_text, stamp

_FOLLOWS_NDEBUG = re.compile(r"\bNDEBUG\b|\bassert(_perror)?\b(?!\.h)")
_STANDARD_LIBRARY = re.compile(r"/include/(?:[\w-]+/)?c\+\+/")
_CODE_GENERATION = re.compile(r"-O|-g|-flto|-D_FORTIFY_SOURCE|-Wp,-D_FORTIFY_SOURCE")


@cache
def _mentions_ndebug(path: str, _stamp: object) -> bool:
    text = read_text(path)
    return bool(_FOLLOWS_NDEBUG.search(text) and _FOLLOWS_NDEBUG.search(without_comments(text, strings=False)))


def changed_by_ndebug(subject: Subject) -> list[Unit]:
    """A unit whose headers are unknown is among them."""
    paths = set().union(*subject.includes.values())
    foreign = {path for path in paths if is_standard_header(subject, path) or _STANDARD_LIBRARY.search(path)}
    following = {path for path in paths - foreign if _mentions_ndebug(path, stamp(path))}
    return [
        unit for unit in subject.units if not (reads := subject.includes[unit.output]) or following.intersection(reads)
    ]


def _compile(subject: Subject, unit: Unit, flags: Sequence[str]) -> Any:
    """The failures, as JSON. Cells whose flags are the same share the answer."""
    bench = subject.bench

    def compute() -> Any:
        with bench.pool.slots():
            step = subject.ask([unit.compiler, *flags, "-o", "/dev/null", unit.file], unit.directory)
        if step.ok:
            return []
        if trouble := "it took too long" if step.timed_out else machine_trouble(step.err, step):
            raise NoVerdictError(f"{unit.file} could not be checked, because {trouble}")
        return [failure.model_dump() for failure in step_failures(bench, "compile", unit.output, step.err)]

    key = ["compiles", str(bench.project.root), bench.locator.portable(" ".join([*flags, str(unit.file)]))]
    reads = subject.includes[unit.output]
    return subject.remember(key, unit.compiler, reads, compute) if reads and subject.own_includes else compute()


def _check(subject: Subject, unit: Unit) -> list[Failure]:
    real = [*unit.flags, "-c" if unit.is_nvcc else "-S"]
    # gcc finds a missing return, which a vanished `assert(0)` leaves, only while it generates code.
    strict = any(flag.startswith(("-Werror", "-pedantic-errors")) for flag in unit.flags)
    quick = [flag for flag in unit.flags if not _CODE_GENERATION.match(flag)] + ["-S" if strict else "-fsyntax-only"]
    # Some code compiles only with its real optimization, so that has the last word on a failure.
    found = (unit.is_nvcc or _compile(subject, unit, quick)) and _compile(subject, unit, real)
    return [Failure.model_validate(failure).model_copy(update={"outputs": [unit.output]}) for failure in found]


def compile_failures(subject: Subject, units: Sequence[Unit]) -> list[Failure]:
    # The longest first, so that no core waits for one big file at the end.
    ordered = sorted(units, key=lambda unit: -sum((stamp(path) or (0, 0))[1] for path in subject.includes[unit.output]))
    found = process.in_threads(lambda unit: _check(subject, unit), ordered, subject.bench.pool.size)
    return [failure for failures in found for failure in failures]
