"""Asks the real compiler whether `assert` is live in a compilation."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from orchestrator import process
from orchestrator.audits.answers import NotCheckedError, take_output
from orchestrator.audits.context import AuditContext
from orchestrator.audits.tools import PYTHON
from orchestrator.sources.files import read_text
from orchestrator.sources.lexing import logical_lines, spliced
from orchestrator.store.stamps import stamp
from orchestrator.toolchain import commands
from orchestrator.toolchain.commands import CompileCommand, Option

OVERRIDE = re.compile(
    r"^[ \t]*#[ \t]*(?:(?:define|undef)[ \t]+|pragma[ \t]+pop_macro\W+)(NDEBUG|assert)\b", re.MULTILINE
)
_NAMES = re.compile(r"NDEBUG|assert(?<!_assert)")
_HARMLESS = re.compile(r"-W(?!p,)|-[DU](?!NDEBUG|assert)|-[Ogfm]|-i(nclude|macros)|-pedantic|-std=|-pthread")


def is_standard_header(context: AuditContext, path: str) -> bool:
    return path.endswith(("/assert.h", "/cassert")) and not Path(path).is_relative_to(context.workspace.root)


@cache
def _overrides(path: str, _stamp: object) -> bool:
    text = read_text(path)
    return bool(_NAMES.search(spliced(text)) and OVERRIDE.search(logical_lines(text)))


def overriding_files(context: AuditContext, units: Sequence[CompileCommand]) -> set[str]:
    """The files that those units read and that define or undefine NDEBUG or `assert` themselves."""
    paths = set().union(*(context.includes[unit.output] for unit in units))
    paths = {path for path in paths if not is_standard_header(context, path)}
    build = str(context.workspace.build)

    def compute() -> list[str]:
        return sorted(path.replace(build, "") for path in paths if _overrides(path, stamp(path)))

    found = set(context.tools.remember("overrides NDEBUG", PYTHON, paths, compute))
    return {path for path in paths if path.replace(build, "") in found}


def is_live(macros: str) -> bool:
    """From a dump of macros: by the definition of `assert` where there is one, else by NDEBUG."""
    definition = re.search(r"^#define assert\(([^)]*)\)(.*)", macros, re.MULTILINE)
    if not definition:
        return not re.search(r"^#define NDEBUG\b", macros, re.MULTILINE)
    evaluated = set(re.findall(r"\w+", re.sub(r"sizeof\s*\([^)]*\)", "", definition[2])))
    return not evaluated.isdisjoint([*re.findall(r"\w+", definition[1]), "__VA_ARGS__"])


@dataclass(frozen=True)
class _Query:
    """What units must have in common to share one answer."""

    compiler: str
    options: tuple[Option, ...]
    suffix: str
    file: Path | None
    """None where the flags decide, so that an empty file can stand in."""


@dataclass(frozen=True)
class Liveness:
    """For each unit, whether `assert` checks in it."""

    live: dict[CompileCommand, bool]
    unanswered: dict[CompileCommand, NotCheckedError]
    """A unit that does not compile is in neither, as a build finding explains it."""

    @property
    def failure(self) -> NotCheckedError | None:
        """Why the first of the unanswered units got no answer."""
        return next(iter(self.unanswered.values()), None)


def _query(context: AuditContext, unit: CompileCommand, overriding: set[str]) -> _Query:
    reads = context.includes[unit.output]
    if not reads or not overriding.isdisjoint(reads):
        return _Query(unit.program, tuple(unit.options), unit.file.suffix, unit.file)
    kept = (option for option in unit.options if not (_HARMLESS.match(option[0]) or commands.is_search_path(option)))
    return _Query(unit.program, tuple(kept), unit.file.suffix, None)


def _ask(context: AuditContext, query: _Query, unit: CompileCommand) -> bool:
    file = query.file or context.tools.scratch_file(query.suffix)
    if not query.file:
        file.write_text("#include <assert.h>\n", encoding="ascii")
    dump = ["-E", "-Xcompiler", "-dM"] if unit.is_nvcc else ["-E", "-dM"]
    made = context.tools.scratch_file(".macros")
    step = context.tools.replay(unit, commands.words(query.options), "-w", *dump, file, "-o", made)
    if not step.ok:
        raise context.tools.failure(unit.program, step)
    macros = take_output(unit.program, made)
    if "#define __STDC" not in macros:
        raise NotCheckedError(f"{Path(unit.program).name} did not list its macros")
    return is_live(macros)


def _answer(context: AuditContext, query: _Query, unit: CompileCommand) -> bool | NotCheckedError:
    ask, portable = partial(_ask, context, query, unit), context.workspace.locator.portable
    reads = context.includes[unit.output] if query.file else []
    key = [
        "live",
        portable(str(query.file or query.suffix)),
        portable(" ".join(commands.words(query.options))),
    ]
    try:
        if query.file and not reads:
            return ask()
        return bool(context.tools.remember(key, unit.program, reads, ask))
    except NotCheckedError as failure:
        return failure


def liveness(context: AuditContext, units: Sequence[CompileCommand]) -> Liveness:
    """Asks about those units. Where no file overrides NDEBUG, one query answers for all units with those flags."""
    overriding = overriding_files(context, units)
    groups: dict[_Query, list[CompileCommand]] = {}
    for unit in units:
        groups.setdefault(_query(context, unit, overriding), []).append(unit)
    answers = process.in_threads(
        lambda query: _answer(context, query, groups[query][0]), list(groups), context.workspace.pool.size
    )
    found = Liveness({}, {})
    for group, answer in zip(groups.values(), answers, strict=True):
        for unit in group:
            if isinstance(answer, bool):
                found.live[unit] = answer
            elif not context.is_broken(unit):
                found.unanswered[unit] = answer
    return found
