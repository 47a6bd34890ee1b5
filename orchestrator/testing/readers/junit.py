"""Reads JUnit XML, in the dialects of CTest, pytest, GoogleTest, lit, Meson, Bazel and the C++ test frameworks."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal
from xml.parsers import expat

from orchestrator.diagnostics.logs import OutputBuffer, shorten
from orchestrator.diagnostics.messages import says_more
from orchestrator.errors import UserError
from orchestrator.results.model import FAILING, Outcome
from orchestrator.testing import signals
from orchestrator.testing.cases import Case, Results, as_on_gtest_console, kept_output
from orchestrator.testing.readers.ctest_words import ctest_failure, ctest_not_run, ctest_reason
from orchestrator.testing.readers.lit_json import failed_case
from orchestrator.testing.readers.xml_stream import parse_xml, with_escapes

Attributes = dict[str, str]
Dialect = Literal["ctest", "pytest", "gtest", "lit", "generic"]

# Of several verdicts on one test, the highest holds.
_VERDICTS = {"flakyFailure": 1, "flakyError": 1, "skipped": 2, "failure": 3, "error": 3}
_STREAMS = {"system-out", "system-err"}
_SUITES = {"testsuites", "testsuite"}
_MAX_CONTRADICTIONS = 5
_STATUSES: dict[str, Outcome] = {
    "fail": "failed",
    "failed": "failed",
    "failure": "failed",
    "error": "failed",
    "errored": "failed",
    "broken": "failed",
    "aborted": "crashed",
    "crash": "crashed",
    "crashed": "crashed",
    "timeout": "timeout",
    "timedout": "timeout",
    "interrupted": "not-run",
    "cancelled": "not-run",
    "canceled": "not-run",
    "incomplete": "not-run",
    "disabled": "skipped",
    "notrun": "skipped",
    "skipped": "skipped",
}
_CTEST_SPELLED = re.compile(r"\[NON-XML-CHAR-0x([0-9A-F]{1,2})\]|\[NON-UTF-8-BYTE-0x[0-9A-F]{2}\]")
_PYTEST_CRASH = re.compile(r"crashed while running|CRASHED with signal")
_CATCH2_MAY_FAIL = "TEST_CASE tagged with !mayfail"
# Catch2 and doctest; Boost.Test
_CAUGHT_SIGNAL = re.compile(r"^ *(?:signal: )?(SIG[A-Z]+) (?:- [A-Z]|\()", re.MULTILINE)
_BAZEL_EXIT = re.compile(r"exited with error code (\d{1,3})$")
_BAZEL_TIMEOUTS = ("exited with error code 142", "Timed out")


def read_junit(path: Path) -> Results:
    """The tests in file order, named as their runner prints them. Duplicates stay."""
    reader = _Reader(path)
    parse_xml(reader.parser, path)
    return Results(reader.cases, reader.contradictions[:_MAX_CONTRADICTIONS])


@dataclass
class _Suite:
    """An open <testsuite> or <testsuites>, and what has been seen in it."""

    attributes: Attributes
    first_case: int
    first_element: int
    counts_checks: bool
    """Its totals count assertions or subtests, as those of Catch2, doctest and pytest do."""
    failures: int = 0
    is_contradicted: bool = False
    error: str | None = None
    output: str = ""

    def total(self, *names: str) -> int:
        values = (self.attributes.get(name, "").strip() for name in names)
        return sum(int(value) for value in values if re.fullmatch(r"[0-9]{1,18}", value))

    def contradiction(self, cases: list[Case], elements: int) -> str | None:
        """How its totals count more than its cases show."""
        where = f" in `{name}`" if (name := self.attributes.get("name")) else ""
        if (counted := self.total("failures", "errors")) > self.failures:
            shown = max(self.failures, sum(case.outcome in FAILING for case in cases))
            if counted > shown and not (shown and self.counts_checks):
                return f"counts more failures and errors{where} than it shows: {counted} against {shown}"
        if self.counts_checks or self.total("tests") <= elements:
            return None
        # Some tools count the tests that they left out, and do not list them.
        left_out = self.total("skipped", "disabled", "skips", "ignored") - sum(c.outcome == "skipped" for c in cases)
        if self.total("tests") > elements + max(left_out, 0):
            return f"counts more tests{where} than it shows: {self.total('tests')} against {elements}"
        return None


class _Reader:
    """Takes expat's events directly, as a tree would hold each test's whole output in memory."""

    def __init__(self, path: Path) -> None:
        self.cases: list[Case] = []
        self.contradictions: list[str] = []
        self._open: list[_Suite] = []
        self._elements = 0
        """How many <testcase> have started."""
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start_root
        self.parser.EndElementHandler = self._end
        self.parser.CommentHandler = self._read_comment
        self._path = path
        self._root: Attributes = {}
        self._dialect: Dialect = "generic"
        self._suite = ""
        self._case: Attributes | None = None
        self._verdict: tuple[str, Attributes] | None = None
        self._output = OutputBuffer()
        self._has_output = False
        self._may_fail = False

    def _read_comment(self, text: str) -> None:
        """Qt 5 marks a skipped test only so."""
        if self._case is not None and "result" not in self._case and 'type="skip"' in text:
            self._case["status"] = "skipped"

    def _start_root(self, tag: str, attributes: Attributes) -> None:
        if tag not in ("testsuites", "testsuite"):
            raise UserError(f"{self._path} is XML, but not JUnit: it starts with <{tag[:40]}>, not <testsuite>.")
        self._root = attributes
        self.parser.StartElementHandler = self._start
        self._start(tag, attributes)

    def _start(self, tag: str, attributes: Attributes) -> None:
        if tag == "testcase":
            self._case, self._may_fail = attributes, False
            self._elements += 1
            if "global" in (group := attributes.get("classname", "")) and group.rpartition(".")[2] == "global":
                for suite in self._open:  # it is Catch2's
                    suite.counts_checks = True
        elif self._case is None:
            if tag == "testsuite":
                self._suite = attributes.get("name", "")
                self._dialect = _dialect(self._root, attributes)
            self._start_outside_case(tag, attributes)
        elif tag in _STREAMS or tag in _VERDICTS:
            if tag in _VERDICTS:
                self._start_verdict(tag, attributes)
            if self._has_output:
                self._output.add("\n")
            self._has_output = True
            self.parser.CharacterDataHandler = self._output.add

    def _start_verdict(self, tag: str, attributes: Attributes) -> None:
        if tag == "skipped":
            self._may_fail = attributes.get("message") == _CATCH2_MAY_FAIL
        elif not self._may_fail:
            self._count_failure()
        # doctest writes its warnings as failures, and counts them, though their test passes.
        if tag == "failure" and re.fullmatch(r"WARN(_[A-Z_]+)?", attributes.get("type", "")):
            return
        # Of a failed check and the crash that followed it, the crash tells the outcome.
        is_later_error = tag == "error" and self._dialect == "generic"
        if not self._verdict or is_later_error or _VERDICTS[tag] > _VERDICTS[self._verdict[0]]:
            self._verdict = tag, attributes

    def _count_failure(self) -> None:
        for suite in self._open:
            suite.failures += 1

    def _start_outside_case(self, tag: str, attributes: Attributes) -> None:
        if tag in _SUITES:
            self._open.append(_Suite(attributes, len(self.cases), self._elements, counts_checks=False))
            if self._dialect == "pytest" or attributes.get("hostname") == "tbd" or "doctest_version" in attributes:
                for suite in self._open:
                    suite.counts_checks = True
        elif tag == "property" and attributes.get("name") == "QTestVersion":
            self._open[-1].attributes.pop("errors", None)  # Qt 5 counts its messages there
        elif tag in ("error", "failure"):
            self._count_failure()
            self._output.add(attributes.get("message", "") + "\n")
            self.parser.CharacterDataHandler = self._output.add
        elif tag in _STREAMS:
            self.parser.CharacterDataHandler = self._output.add

    def _end_outside_case(self, tag: str) -> None:
        self.parser.CharacterDataHandler = None
        suite = self._open[-1]
        if tag in ("error", "failure"):
            suite.error = shorten(f"{suite.error or ''}{self._output.take()}\n")
        elif tag in _STREAMS:
            suite.output = shorten(f"{suite.output}{self._output.take()}\n")
        elif tag in _SUITES:
            self._close_suite(self._open.pop())

    def _close_suite(self, suite: _Suite) -> None:
        """What a suite reports beside its cases becomes a case with the suite's name."""
        cases, name = self.cases[suite.first_case :], suite.attributes.get("name") or "testsuite"
        elements = self._elements - suite.first_element
        if not suite.is_contradicted and (contradiction := suite.contradiction(cases, elements)):
            self.contradictions.append(contradiction)
            for outer in self._open:
                outer.is_contradicted = True
        if "id" in suite.attributes and suite.failures > suite.total("failures", "errors"):
            self._mark_expected(suite)
        if suite.error is None and (unfinished := _unfinished_tap(name, suite.output, cases)):
            self.cases.append(unfinished)
        elif suite.error is not None:
            self.cases.append(Case(name, "failed", with_escapes(f"{suite.output}{suite.error}".strip())))
        elif output := with_escapes(suite.output).strip():
            self._add_suite_log(name, suite.first_case, output)

    def _mark_expected(self, suite: _Suite) -> None:
        """Boost.Test lists an expected failure like any other, but does not count it."""
        for index in range(suite.first_case, len(self.cases)):
            case = self.cases[index]
            if case.outcome == "failed" and "ASSERTION FAILURE:" in case.output:
                is_certain = not suite.total("failures")
                self.cases[index] = (
                    Case(case.name, "passed", expected="yes") if is_certain else case._replace(expected="maybe")
                )

    def _add_suite_log(self, suite: str, first_case: int, log: str) -> None:
        """Gives the log to the case that it belongs to, if that is plain. Bazel writes a suite for each program."""
        cases = self.cases[first_case:]
        is_bazel = len(cases) == 1 and (cases[0].outcome in FAILING or cases[0].name == suite)
        owners = [index for index, case in enumerate(cases, first_case) if is_bazel or case.outcome == "crashed"]
        if len(owners) == 1:
            case = self.cases[owners[0]]
            self.cases[owners[0]] = case._replace(output=kept_output(case.outcome, f"{case.output}\n{log}".strip()))
        elif says_more(log, (case.output for case in cases)):
            self.cases.append(Case(suite, "passed", log))

    def _end(self, tag: str) -> None:
        if tag != "testcase" and self._case is None:
            self._end_outside_case(tag)
            return
        if tag != "testcase":
            if tag in _STREAMS or tag in _VERDICTS:
                self.parser.CharacterDataHandler = None
            return
        case, self._case = self._case, None
        if case is None or "name" not in case:
            raise UserError(f"{self._path}:{self.parser.CurrentLineNumber}: a <testcase> is nested or has no name.")
        name = _name(self._dialect, self._suite, case)
        outcome = _STATUSES.get(case["status"].lower(), "passed") if "status" in case else "passed"
        if "result" in case and _STATUSES.get(result := case["result"].lower()) in FAILING:
            outcome = _STATUSES[result]
        output = ""
        if self._has_output:
            output, self._has_output = self._output.take(), False
            if self._verdict:
                verdict, self._verdict = self._verdict, None
                self._add_with_verdict(name, case, *verdict, output)
                return
            if output := kept_output(outcome, output):
                output = with_escapes(output)
        self.cases.append(Case(name, outcome, output))

    def _add_with_verdict(self, name: str, case: Attributes, tag: str, verdict: Attributes, output: str) -> None:
        dialect = self._dialect
        # CTest's mark also holds where another tool has merged its files.
        if "status" in case and case.get("classname") == case["name"] and dialect == "generic":
            dialect = "ctest"
        message = verdict.get("message", "")
        if dialect == "lit" and tag == "failure":
            self.cases.append(failed_case(name, output))
            return
        outcome = _outcome(dialect, tag, verdict, output)
        reason = ctest_reason(outcome, message) if dialect == "ctest" else _signal(dialect, tag, message, output)
        if self._may_fail and outcome != "crashed":
            outcome = "passed"
        if dialect == "gtest" and tag == "failure":
            output = as_on_gtest_console(output)
        # The known runners repeat a failure's message in its text, or have none but the outcome.
        elif message not in output and (tag == "skipped" or dialect == "generic"):
            output = f"{message}\n{output.strip()}".rstrip()
        killed = dialect == "ctest" and message == "Subprocess killed"
        self._add(Case(name, outcome, with_escapes(kept_output(outcome, output)), killed, reason), message)

    def _add(self, case: Case, message: str) -> None:
        # pytest lists a failed test a second time if its teardown fails too.
        if message.startswith("failed on teardown") and self.cases and self.cases[-1].name == case.name:
            earlier = self.cases.pop()
            case = earlier._replace(output=kept_output(earlier.outcome, f"{earlier.output}\n{case.output}"))
        self.cases.append(case)


def _unfinished_tap(suite: str, log: str, cases: list[Case]) -> Case | None:
    """Meson counts no failure for a TAP program that stops early. Only its log shows that."""
    plan = re.search(r"^1\.\.(\d{1,9})$", log, re.MULTILINE)
    if not all(re.match(rf"(?:{re.escape(suite)}\.)?\d+(?: |$)", case.name) for case in cases[:1]) or not (
        cases or plan
    ):
        return None
    is_short = int(plan[1]) > len(cases) if plan else says_more(log, [], ("assertion",))
    is_short |= bool(re.search(r"^Bail out!", log, re.MULTILINE))
    return (
        Case(suite, "failed", log.strip(), reason="it stopped before its last test", is_stand_in=True)
        if is_short
        else None
    )


def _dialect(root: Attributes, suite: Attributes) -> Dialect:
    if suite.get("name") == "pytest" or root.get("name") == "pytest tests":
        return "pytest"
    if root.get("name") == "AllTests":
        return "gtest"
    if root is suite and {"disabled", "hostname"} <= suite.keys() and "errors" not in suite:
        return "ctest"
    if root.keys() <= {"time"} and suite.keys() - {"time"} == {"name", "tests", "failures", "skipped"}:
        return "lit"
    return "generic"


def _name(dialect: Dialect, suite: str, case: Attributes) -> str:
    name, group = case["name"], case.get("classname", "")
    if dialect == "ctest":
        return _CTEST_SPELLED.sub(lambda found: chr(int(found[1], 16)) if found[1] else "\ufffd", name)
    if dialect == "pytest":
        # A module that fails to import is listed under its dotted name, with no class.
        return f"{_pytest_parent(group, case.get('file'))}::{name}" if group else _pytest_parent(name, case.get("file"))
    if dialect == "lit" and group.startswith(f"{suite}."):
        folder = group[len(suite) + 1 :]
        return f"{suite} :: {name}" if folder == suite else f"{suite} :: {folder}/{name}"
    if dialect != "gtest" and group == name:
        return name
    return f"{group}.{name}" if group else name


@lru_cache(maxsize=256)
def _pytest_parent(dotted: str, file: str | None) -> str:
    """Turns `tests.test_io.TestRead` back into `tests/test_io.py::TestRead`."""
    if file and f"{dotted}.".startswith(module := file.removesuffix(".py").replace("/", ".") + "."):
        return "::".join([file, *filter(None, dotted[len(module) :].split("."))])
    parts = dotted.split(".")
    classes_from = len(parts)
    while classes_from > 1 and parts[classes_from - 1][:1].isupper():
        classes_from -= 1
    return "::".join(["/".join(parts[:classes_from]) + ".py", *parts[classes_from:]])


def _outcome(dialect: Dialect, tag: str, verdict: Attributes, output: str) -> Outcome:
    message = verdict.get("message", "")
    if tag.startswith("flaky"):
        return "flaky"
    if tag == "skipped":
        if dialect == "ctest":
            return ctest_not_run(message)
        if dialect == "lit" and message == "User interrupt":
            return "not-run"
        return "passed" if verdict.get("type") == "pytest.xfail" else "skipped"
    if dialect == "ctest":
        return ctest_failure(message)
    if message.startswith("Failed: Timeout") or message in _BAZEL_TIMEOUTS:
        return "timeout"
    return "crashed" if _PYTEST_CRASH.search(message) or _signal(dialect, tag, message, output) else "failed"


def _signal(dialect: Dialect, tag: str, message: str, output: str) -> str:
    """The signal of which a case died, as Bazel, Catch2 or doctest tell it."""
    if dialect != "generic" or tag != "error":
        return ""
    if exited := _BAZEL_EXIT.match(message):
        return signals.of_exit_code(int(exited[1]))
    caught = _CAUGHT_SIGNAL.search(output)
    return signals.described(caught[1]) if caught else ""
