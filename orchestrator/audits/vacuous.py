"""Which tests check only with `assert`, and so check nothing under NDEBUG?"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from orchestrator.audits.asserts.index import AssertIndex
from orchestrator.audits.view import BuildView, CellView, Collected
from orchestrator.findings.drafts import Draft, Judgement
from orchestrator.graphs import reachable
from orchestrator.matrix.config import Spec
from orchestrator.results.model import CellResult, Excerpt, Location, Record
from orchestrator.sources.file import SourceFile, source_file
from orchestrator.sources.lexing import closing, line_at

_ASSERT = re.compile(r"(?<![\w.>])assert\s*\(")
_STOPS = re.compile(
    r"\b(?:abort|throw|raise|terminate|__builtin_trap)\b|\b(?:_|quick_)?[eE]xit\s*\((?!\s*(?:0|EXIT_SUCCESS)\s*\))"
)
_CALL = re.compile(r"\b(?!(?:if|for|while|switch|catch|return|sizeof|constexpr)\b)([A-Za-z_]\w*)\s*(?:<[\w\s:,*]*>)?\(")
_CHECK_NAME = re.compile(
    r"(?!_?static_assert)[a-z_]{0,30}(?:assert|check|expect|require|verify|fail|done_testing)", re.IGNORECASE
)
_LAMBDA = re.compile(r"(\w+)\s*=\s*\[[^\];]*\][^;{]*\{")
_TEST_PATH = re.compile("test|(^|/)t/", re.IGNORECASE)

Definitions = dict[str, str]
"""The bodies of functions and macros, by name. Those of one name are joined."""


class VacuousTest(Record):
    """A source file whose only checks are off in a cell, with the tests that run it."""

    location: Location
    excerpt: Excerpt | None
    tests: list[str]


def _returns_success(code: str) -> bool:
    returned = re.findall(r"\breturn\b([^;]*);", code)
    return all(value.strip("() \t\n") in ("", "0", "EXIT_SUCCESS") for value in returned)


def definitions(source: SourceFile) -> Definitions:
    found: Definitions = defaultdict(str)
    for name, _, body, _ in source.macros:
        found[name] += "assert();" if body == "assert" else f"{body};"
        if not _returns_success(f"{body};"):  # in `main`, that fails the test, as libtap's `done_testing()` does
            found[name] += "abort();"
    for function in source.functions:
        found[function.name] += function.body
    code = source.code
    for opening in _LAMBDA.finditer(code):
        found[opening[1]] += code[opening.end() : closing(code, opening.end() - 1)]
    return dict(found)


def _outside_asserts(code: str) -> str:
    rest, position = [], 0
    for call in _ASSERT.finditer(code):
        if call.start() >= position:
            rest.append(code[position : call.start()])
            position = closing(code, call.end() - 1)
    return " ".join([*rest, code[position:]])


def _main_always_succeeds(code: str) -> bool:
    main = re.search(r"\bmain\s*\([^;{]*\{", code)
    if not main:
        return False
    return _returns_success(code[main.end() : closing(code, main.end() - 1)])


def first_lone_assert(source: SourceFile, helper: Callable[[str], str] = lambda name: "") -> int | None:
    """Returns the line of the first assert in a file with a `main` that has no other way to fail.

    `helper` gives the body that other files have for a name. Where only those assert, it is the line of the first call.
    """
    if "main" not in source.identifiers:
        return None
    code = source.code
    rest = _outside_asserts(code)
    if not _main_always_succeeds(code) or _STOPS.search(rest):
        return None
    own = definitions(source)

    @cache
    def body(name: str) -> str:
        return own[name] if name in own else helper(name)

    @cache
    def callees(name: str) -> list[str]:
        return _CALL.findall(_outside_asserts(body(name)))

    @cache
    def asserts(name: str) -> bool:
        return any(_ASSERT.search(body(callee)) for callee in reachable([name], callees))

    for name in reachable(_CALL.findall(rest), callees):
        # A name that sounds like a check is taken for one, unless its definition shows that it ends in `assert`.
        if _STOPS.search(_outside_asserts(body(name))) or (_CHECK_NAME.match(name) and not asserts(name)):
            return None
    names = (call for call in _CALL.finditer(code) if call[1] != "main" and asserts(call[1]))
    calls = (call for call in names if code.count("{", 0, call.start()) > code.count("}", 0, call.start()))
    first = _ASSERT.search(code) or next(calls, None)
    return line_at(code, first.start()) if first else None


class _Helpers:
    """What tests take from the project's other files. Of the product's own code, only checks count."""

    def __init__(self, view: CellView, siblings: Mapping[Path, Sequence[Path]]) -> None:
        self._view, self._siblings = view, siblings
        self._files, self._file, self._definitions = cache(self._find_files), cache(source_file), cache(definitions)

    def _find_files(self, source: Path) -> dict[Path, bool]:
        """Returns the files beside a test's source, each with whether it is test code."""
        view, paths = self._view, set(self._siblings[source])
        for unit in view.units:
            if unit.file == source:
                paths.update(map(Path, unit.includes))
        own = (path for path in sorted(paths - {source}) if path.is_relative_to(view.workspace.root))
        return {path: bool(_TEST_PATH.search(view.workspace.locator.name(path).name)) for path in own}

    def body(self, source: Path, name: str) -> str:
        """Returns the bodies that the files beside a test's source have for a name."""
        paths = [path for path, is_test_code in self._files(source).items() if is_test_code or _CHECK_NAME.match(name)]
        files = [file for file in map(self._file, paths) if name in file.identifiers and name != "assert"]
        return "".join(self._definitions(file).get(name, "") for file in files)


def collect(view: BuildView, asserts: AssertIndex) -> Collected:
    sources = {artifact: target.sources for target in view.tree.targets for artifact in target.artifacts}
    tests: dict[Path, list[str]] = {}
    siblings: dict[Path, Sequence[Path]] = {}
    for test, programs in view.lone_programs.items():
        for program in programs:
            for source in sources.get(program, ()):
                tests.setdefault(source, []).append(test)
                siblings[source] = sources[program]
    helpers = _Helpers(view, siblings)
    lines = {}
    for source in tests:
        if line := first_lone_assert(source_file(source), partial(helpers.body, source)):
            lines[source] = line
    units = [unit for unit in view.units if unit.file in lines]
    answers = asserts.liveness.of(units)
    if answers.first_error:
        raise answers.first_error
    dead = {unit.file for unit, live in answers.found.items() if not live}
    places = {source: view.workspace.locator.place(source, lines[source]) for source in sorted(dead)}
    facts = [
        VacuousTest(location=place.location, excerpt=place.excerpt, tests=tests[source]).model_dump()
        for source, place in places.items()
    ]
    return Collected(facts)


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
