"""Compiles, without linking, the files of a cell that NDEBUG can change."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from orchestrator import process
from orchestrator.audits.answers import NotCheckedError
from orchestrator.audits.context import AuditContext
from orchestrator.audits.ndebug.liveness import is_standard_header
from orchestrator.building.failures import step_failures
from orchestrator.results.model import Failure, Gap
from orchestrator.sources.files import read_text, stamp
from orchestrator.toolchain.commands import CompileCommand
from orchestrator.toolchain.source_text import logical_lines, spliced

_FOLLOWS_NDEBUG = re.compile(r"\bNDEBUG\b|\bassert(_perror)?\b(?!\.h)")
_STANDARD_LIBRARY = re.compile(r"/include/(?:[\w-]+/)?c\+\+/")
_CODE_GENERATION = re.compile(r"-O|-g|-flto|-D_FORTIFY_SOURCE|-Wp,-D_FORTIFY_SOURCE")


@cache
def _mentions_ndebug(path: str, _stamp: object) -> bool:
    text = read_text(path)
    return bool(_FOLLOWS_NDEBUG.search(spliced(text)) and _FOLLOWS_NDEBUG.search(logical_lines(text, strings=False)))


def changed_by_ndebug(context: AuditContext) -> list[CompileCommand]:
    """The units that NDEBUG can change, and those whose headers are unknown."""
    paths = set().union(*context.includes.values())
    foreign = {path for path in paths if is_standard_header(context, path) or _STANDARD_LIBRARY.search(path)}
    following = {path for path in paths - foreign if _mentions_ndebug(path, stamp(path))}
    return [
        unit for unit in context.units if not (reads := context.includes[unit.output]) or following.intersection(reads)
    ]


@dataclass(frozen=True)
class CompileOutcome:
    """What came of compiling some units."""

    failures: list[Failure] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)


class _RejectedError(Exception):
    """The text is all that the compiler said."""


def _compile(context: AuditContext, unit: CompileCommand, flags: Sequence[str]) -> None:
    """Raises unless the unit compiles. Cells whose flags are the same share a success."""
    workspace = context.workspace

    def compute() -> bool:
        # A file shows that the compiler did its work. Without code, that is the list of headers.
        made = context.tools.scratch_file(".out")
        output: list[str | Path] = ["-MD", "-MF", made] if "-fsyntax-only" in flags else ["-o", made]
        step = context.tools.ask([unit.compiler, *flags, *output, unit.file], unit.directory)
        wrote = made.exists()
        made.unlink(missing_ok=True)
        if not step.ok:
            raise _RejectedError(step.err)
        if not wrote:
            raise NotCheckedError(f"{Path(unit.compiler).name} wrote no output")
        return True

    key = ["compiles", str(workspace.root), workspace.locator.portable(" ".join([*flags, str(unit.file)]))]
    if (reads := context.includes[unit.output]) and context.own_includes:
        context.tools.remember(key, unit.compiler, reads, compute)
    else:
        compute()


def _compiles_quickly(context: AuditContext, unit: CompileCommand) -> bool:
    # gcc finds a missing return, which a vanished `assert(0)` leaves, only while it generates code.
    strict = any(flag.startswith(("-Werror", "-pedantic-errors")) for flag in unit.flags)
    flags = [flag for flag in unit.flags if not _CODE_GENERATION.match(flag)]
    try:
        _compile(context, unit, [*flags, "-S" if strict else "-fsyntax-only"])
    except (_RejectedError, NotCheckedError):
        return False
    return True


def _check(context: AuditContext, unit: CompileCommand) -> CompileOutcome:
    if not unit.is_nvcc and _compiles_quickly(context, unit):
        return CompileOutcome()
    # Some code compiles only with its real optimization, so that has the last word on a failure.
    try:
        _compile(context, unit, [*unit.flags, "-c" if unit.is_nvcc else "-S"])
    except _RejectedError as output:
        found = step_failures(context.workspace, "compile", unit.output, str(output))
        for error in found:
            error.outputs = [unit.output]
        return CompileOutcome(failures=found)
    except NotCheckedError as failure:
        reason = f"for {context.workspace.locator.name(unit.file)[0]}, {failure}"
        return CompileOutcome(gaps=[Gap(check="compile", reason=reason, remedy=failure.remedy)])
    return CompileOutcome()


def compile_parity(context: AuditContext, units: Sequence[CompileCommand]) -> CompileOutcome:
    # The longest first, so that no core waits for one big file at the end.
    ordered = sorted(units, key=lambda unit: -sum((stamp(path) or (0, 0))[1] for path in context.includes[unit.output]))
    found = process.in_threads(lambda unit: _check(context, unit), ordered, context.workspace.pool.size)
    return CompileOutcome(
        failures=[failure for part in found for failure in part.failures],
        gaps=[gap for part in found for gap in part.gaps],
    )
