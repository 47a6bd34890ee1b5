"""Asks the real compiler whether `assert` is live in a compilation."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from orchestrator import process
from orchestrator.audits.subject import Subject
from orchestrator.tools import compiler
from orchestrator.tools.compiler import Option, Unit
from orchestrator.tools.sources import read_text, stamp

MEDDLING = re.compile(
    r"^[ \t]*#[ \t]*(?:(?:define|undef)[ \t]+|pragma[ \t]+pop_macro\W+)(NDEBUG|assert)\b", re.MULTILINE
)
_HARMLESS = re.compile(r"-W(?!p,)|-[DU](?!NDEBUG|assert)|-[Ogfm]|-i(nclude|macros)|-pedantic|-std=|-pthread")


def is_standard_header(subject: Subject, path: str) -> bool:
    return path.endswith(("/assert.h", "/cassert")) and not Path(path).is_relative_to(subject.bench.project.root)


@cache
def _meddles(path: str, _stamp: object) -> bool:
    text = read_text(path)
    return ("NDEBUG" in text or "assert" in text) and bool(MEDDLING.search(text))


def meddling_files(subject: Subject, units: Sequence[Unit]) -> set[str]:
    """The files that those units read and that define or undefine NDEBUG or `assert` themselves."""
    paths = set().union(*(subject.includes[unit.output] for unit in units))
    return {path for path in paths if not is_standard_header(subject, path) and _meddles(path, stamp(path))}


def is_live(macros: str) -> bool:
    """From a dump of macros: by the definition of `assert` where there is one, else by NDEBUG."""
    definition = re.search(r"^#define assert\(([^)]*)\)(.*)", macros, re.MULTILINE)
    if not definition:
        return not re.search(r"^#define NDEBUG\b", macros, re.MULTILINE)
    evaluated = set(re.findall(r"\w+", re.sub(r"sizeof\s*\([^)]*\)", "", definition[2])))
    return not evaluated.isdisjoint([*re.findall(r"\w+", definition[1]), "__VA_ARGS__"])


def _ask(subject: Subject, unit: Unit, options: Sequence[Option], whole: bool) -> bool | None:
    file = unit.file if whole else subject.bench.scratch / f"assert{unit.file.suffix}"
    dump = ["-E", "-Xcompiler", "-dM"] if unit.is_nvcc else ["-E", "-dM"]
    with subject.bench.pool.slots():
        step = subject.ask([unit.compiler, *compiler.words(options), "-w", *dump, file], unit.directory)
    return is_live(step.out) if "#define " in step.out else None


def liveness(subject: Subject, units: Sequence[Unit]) -> dict[str, bool | None]:
    """By `Unit.output`. None where the compiler would not say.

    Where no file meddles, the flags decide, so one question about an empty file answers for all units with those flags.
    """
    meddling, portable = meddling_files(subject, units), subject.bench.locator.portable
    questions: dict[tuple[object, ...], list[Unit]] = {}
    for unit in units:
        reads = subject.includes[unit.output]
        whole = not reads or not meddling.isdisjoint(reads) or any(flag[0] == "@" for flag in unit.flags)
        kept = [
            option
            for option in unit.options
            if whole or not (_HARMLESS.match(option[0]) or compiler.is_search_path(option))
        ]
        questions.setdefault((unit.compiler, unit.file if whole else unit.file.suffix, tuple(kept), whole), []).append(
            unit
        )
        if not whole and not (probe := subject.bench.scratch / f"assert{unit.file.suffix}").exists():
            probe.write_text("#include <assert.h>\n", encoding="ascii")

    def answer(question: tuple[Any, ...]) -> bool | None:
        _, file, options, whole = question
        unit = questions[question][0]
        ask = partial(_ask, subject, unit, options, whole)
        reads = subject.includes[unit.output] if whole else []
        if whole and (not reads or any(flag[0] == "@" for flag in unit.flags)):
            return ask()
        key = ["live", portable(str(file)), portable(" ".join(compiler.words(options)))]
        live: bool | None = subject.remember(key, unit.compiler, reads, ask)
        return live

    answers = process.in_threads(answer, list(questions), subject.bench.pool.size)
    return {unit.output: live for group, live in zip(questions.values(), answers, strict=True) for unit in group}
