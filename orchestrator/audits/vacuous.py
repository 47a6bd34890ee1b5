"""Which tests check only with `assert`, and so check nothing under NDEBUG?"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from orchestrator.audits.code_text import identifiers, read_code
from orchestrator.audits.context import AuditContext
from orchestrator.audits.ndebug.liveness import liveness
from orchestrator.findings.drafts import Draft, Judgement
from orchestrator.graphs import reachable
from orchestrator.matrix.config import Spec
from orchestrator.results.model import CellResult, Excerpt, Location, Record
from orchestrator.sources.lexing import closing, line_at, logical_lines, without_comments

_ASSERT = re.compile(r"(?<![\w.>])assert\s*\(")
_STOPS = re.compile(
    r"\b(?:abort|throw|raise|terminate|__builtin_trap)\b|\b(?:_|quick_)?[eE]xit\s*\((?!\s*(?:0|EXIT_SUCCESS)\s*\))"
)
_CALL = re.compile(r"\b(?!(?:if|for|while|switch|catch|return|sizeof|constexpr)\b)([A-Za-z_]\w*)\s*(?:<[\w\s:,*]*>)?\(")
_CHECK_NAME = re.compile(
    r"(?!_?static_assert)[a-z_]{0,30}(?:assert|check|expect|require|verify|fail|done_testing)", re.IGNORECASE
)
_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(?:\([^)]*\))?(.*)", re.MULTILINE)
_LAMBDA = re.compile(r"(\w+)\s*=\s*\[[^\];]*\][^;{]*\{")
_BODY = re.compile(r"(?:\s|\b(?:const|noexcept|override|final)\b)*(?:->[^;{}()]*)?\{")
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


def definitions(source: str) -> Definitions:
    code = logical_lines(source, strings=False)
    found: Definitions = defaultdict(str)
    for name, body in _MACRO.findall(code):
        found[name] += "assert();" if body.strip() == "assert" else f"{body};"
        if not _returns_success(f"{body};"):  # in `main`, that fails the test, as libtap's `done_testing()` does
            found[name] += "abort();"
    for call in _CALL.finditer(code):
        if opening := _BODY.match(code, closing(code, call.end() - 1)):
            found[call[1]] += code[opening.end() : closing(code, opening.end() - 1)]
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


def first_lone_assert(source: str, helper: Callable[[str], str] = lambda name: "") -> int | None:
    """The line of the first assert in a file with a `main` that has no other way to fail.

    `helper` gives the body that other files have for a name. Where only those assert, it is the line of the first call.
    """
    if "main" not in source:  # spares megabytes of generated test data
        return None
    code = without_comments(source, strings=False)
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

    def __init__(self, context: AuditContext, siblings: Mapping[Path, Sequence[Path]]) -> None:
        self._context, self._siblings = context, siblings
        self._text, self._files = cache(read_code), cache(self._find_files)
        self._identifiers = cache(identifiers)
        self._definitions = cache(lambda path: definitions(self._text(path)))

    def _find_files(self, source: Path) -> dict[Path, bool]:
        """The files beside a test's source, each with whether it is test code."""
        context, paths = self._context, set(self._siblings[source])
        for unit in context.units:
            if unit.file == source:
                paths.update(map(Path, context.includes[unit.output]))
        own = (path for path in sorted(paths - {source}) if path.is_relative_to(context.workspace.root))
        return {path: bool(_TEST_PATH.search(context.workspace.locator.name(path).name)) for path in own}

    def body(self, source: Path, name: str) -> str:
        # Only a file that could define the name is taken apart, as test data can run to megabytes.
        # Two patterns that start with plain letters are many times quicker than one.
        patterns = re.compile(rf"{name}\s*[(<=/\\]"), re.compile(rf"define[ \t]+{name}\b")
        paths = [path for path, is_test_code in self._files(source).items() if is_test_code or _CHECK_NAME.match(name)]
        paths = [path for path in paths if name in self._identifiers(path)]
        paths = [path for path in paths if any(pattern.search(self._text(path)) for pattern in patterns)]
        return "" if name == "assert" else "".join(self._definitions(path).get(name, "") for path in paths)


def collect(context: AuditContext) -> Any:
    sources = {artifact: target.sources for target in context.tree.targets for artifact in target.artifacts}
    tests: dict[Path, list[str]] = {}
    siblings: dict[Path, Sequence[Path]] = {}
    for test, programs in context.lone_programs.items():
        for program in programs:
            for source in sources.get(program, ()):
                tests.setdefault(source, []).append(test)
                siblings[source] = sources[program]
    helpers = _Helpers(context, siblings)
    lines = {}
    for source in tests:
        if line := first_lone_assert(read_code(source), partial(helpers.body, source)):
            lines[source] = line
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
