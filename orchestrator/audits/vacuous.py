"""Which tests check only with `assert`, and so check nothing under NDEBUG?"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from orchestrator.audits.context import AuditContext
from orchestrator.audits.ndebug.liveness import liveness
from orchestrator.findings.drafts import Draft, Judgement
from orchestrator.matrix.config import Spec
from orchestrator.results.model import CellResult, Excerpt, Location, Record
from orchestrator.sources.files import read_text
from orchestrator.toolchain.source_text import closing, line_at, without_comments

_ASSERT = re.compile(r"(?<![\w.>])assert\s*\(")
_OTHER_CHECK = re.compile(
    r"\b(?:abort|throw|raise|terminate|__builtin_trap)\b|\b_?[eE]xit\s*\((?!\s*(?:0|EXIT_SUCCESS)\s*\))"
    r"|\b(?!static_assert|_Static_assert)(?i:[a-z_]{0,30}(?:assert|check|expect|require|verify|fail))\w*\s*\("
)


class VacuousTest(Record):
    """A source file whose only checks are off in a cell, with the tests that run it."""

    location: Location
    excerpt: Excerpt | None
    tests: list[str]


def first_lone_assert(source: str) -> int | None:
    """The line of the first assert in a file with a `main` that has no other way to fail."""
    if "main" not in source or "assert" not in source:  # spares megabytes of generated test data
        return None
    code = without_comments(source, strings=False)
    main, first = re.search(r"\bmain\s*\([^;{]*\{", code), _ASSERT.search(code)
    if not (main and first):
        return None
    returned = re.findall(r"\breturn\b([^;]*);", code[main.end() : closing(code, main.end() - 1)])
    if any(value.strip("() \t\n") not in ("0", "EXIT_SUCCESS") for value in returned):
        return None
    rest, position = [], 0
    for call in _ASSERT.finditer(code):
        if call.start() >= position:
            rest.append(code[position : call.start()])
            position = closing(code, call.end() - 1)
    return None if _OTHER_CHECK.search(" ".join([*rest, code[position:]])) else line_at(code, first.start())


def collect(context: AuditContext) -> Any:
    sources = {artifact: target.sources for target in context.tree.targets for artifact in target.artifacts}
    tests: dict[Path, list[str]] = {}
    for test, programs in context.programs.items():
        if len(programs) == 1:
            for source in sources.get(programs[0], ()):
                tests.setdefault(source, []).append(test)
    lines = {source: line for source in tests if (line := first_lone_assert(read_text(source)))}
    units = [unit for unit in context.units if unit.file in lines]
    answers = liveness(context, units)
    if answers.failure:
        raise answers.failure
    dead = {unit.file for unit, live in answers.live.items() if not live}
    places = {source: context.workspace.locator.place(source, lines[source]) for source in sorted(dead)}
    return [
        VacuousTest(location=place.location, excerpt=place.excerpt, tests=tests[source]).model_dump()
        for source, place in places.items()
    ]


def judge(facts: Mapping[str, Any], results: Sequence[CellResult], spec: Spec) -> Judgement:
    by_file: dict[str, dict[str, VacuousTest]] = {}
    for cell, entries in facts.items():
        for entry in map(VacuousTest.model_validate, entries):
            by_file.setdefault(entry.location.file, {})[cell] = entry
    drafts = []
    for file, cells in by_file.items():
        first = next(iter(cells.values()))
        others = (result for result in results if result.id in facts and result.id not in cells)
        drafts.append(
            Draft(
                kind="vacuous-test",
                key=(file,),
                title="This test's source checks only with `assert`, so under NDEBUG it checks nothing",
                affected={cell: entry.tests for cell, entry in cells.items()},
                passing=[result.id for result in others if any(test in result.tests for test in first.tests)],
                location=first.location,
                excerpt=first.excerpt,
                remedy="Put `#undef NDEBUG` above the file's first #include, or use a check that is always on.",
            )
        )
    return Judgement(drafts)
