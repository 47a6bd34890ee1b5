"""Reads test results that were made elsewhere, whatever their format."""

from __future__ import annotations

import re
from pathlib import Path

from orchestrator.diagnostics.messages import plain
from orchestrator.errors import UserError
from orchestrator.testing.cases import Results, distinct, open_results, stable_name
from orchestrator.testing.readers.console import read_automake_log, read_console
from orchestrator.testing.readers.ctest_log import read_ctest_log
from orchestrator.testing.readers.ctest_xml import read_ctest_xml
from orchestrator.testing.readers.gtest_json import read_gtest_json
from orchestrator.testing.readers.junit import read_junit
from orchestrator.testing.readers.lit_json import read_lit_json
from orchestrator.testing.readers.meson_json import read_meson_json
from orchestrator.testing.transcripts import Transcript

_ROOT = re.compile(r"\s*(?:<[?!][^>]*>\s*)*<([A-Za-z][\w:.-]*)([^>]*)")
_XML = re.compile(r"\s*<[?!A-Za-z]")
_JSON = re.compile(r'\s*\{\s*(?:["}]|\Z)')
_CTEST_LINE = re.compile(r"Test project |Start +\d+: |Test +#\d+: ")
_AUTOMAKE_LOG = re.compile(r"\s*=+\r?\n.*: \S+\.log\s+=+\s+# TOTAL: ")

_CATCH2 = "Catch2's own format. Run the program with `--reporter junit --out FILE`."
_DOCTEST = "doctest's own format. Run the program with `--reporters=junit --out=FILE`."
_BOOST = "Boost.Test's own format. Run the program with `--logger=JUNIT,all,FILE`."
# What the start of a file looks like in the formats that are not read, and how their tools write JUnit.
_OTHER_FORMATS = {
    r'<Catch(?:2TestRun)?\b|is a Catch2? v|All tests passed \(\d+ assert|"catch2-version"': _CATCH2,
    r"^test cases: +\d+ \|": _CATCH2,
    r"<doctest\b|^\[doctest\] ": _DOCTEST,
    r"<TestLog>|<TestResult>|^Running \d+ test cases?\.\.\.": _BOOST,
    r"<TestCase name=[^>]*>\s*<Environment>|<Environment>\s*<QtVersion>": (
        "Qt Test's own XML. Run the program with `-o FILE,junitxml`."
    ),
    r"^=+ test session starts|\"pytest_version\"": "pytest's own format. Run it with `--junitxml=FILE`.",
    r"^-- Testing: \d+": "lit's console output. Run it with `-o FILE`, or with `--xunit-xml-output FILE`.",
    r"^Log of Meson test suite run": "Meson's text log. Use testlog.json or testlog.junit.xml from the same folder.",
    r"^Start testing: .*\n-{50}": "ctest's LastTest.log. Run ctest with `--output-junit FILE`.",
    r"^\[=+\] (?:\S+: )?Running \d+ test\(s\)": "cmocka's console output. Set `CMOCKA_MESSAGE_OUTPUT=xml`.",
    r'xmlns="http://check\.sourceforge|^Running suite\(s\): ': (
        "Check's own format. Set `CK_TAP_LOG_FILE_NAME=FILE`, as Check writes TAP and no JUnit."
    ),
}


def _refuse_other_formats(path: Path, start: str) -> None:
    for pattern, advice in _OTHER_FORMATS.items():
        if re.search(pattern, plain(start), re.MULTILINE):
            raise UserError(f"{path} is {advice}")


def _read_xml(path: Path, start: str) -> Results:
    root = _ROOT.match(start)
    if root and root[1] == "Site":
        return read_ctest_xml(path)
    if not root or root[1] not in ("testsuite", "testsuites") or "xmlns" in root[2]:
        _refuse_other_formats(path, start if not root or not root[1].startswith("testsuite") else root[0])
    return read_junit(path)


def _read_json(path: Path, start: str) -> Results:
    if re.match(r'\s*\{"name": ".*?", "stdout": ', start):
        return read_meson_json(path)
    if re.search(r'(?<!\\)"testsuites"\s*:', start):
        return read_gtest_json(path)
    if not re.search(r'(?<!\\)"(?:tests|__version__)"\s*:', start):
        _refuse_other_formats(path, start)
    tests = read_lit_json(path)
    lost = [f"lacks the cases that shared a shard with {test.case.name}" for test in tests if test.ended_shard]
    return Results([test.case for test in tests], lost)


def _read_text(path: Path, start: str) -> Results:
    if _AUTOMAKE_LOG.match(start):
        return read_automake_log(path)
    # ctest's log may quote any of the others.
    if not any(_CTEST_LINE.search(line) for line in Transcript(path).lines()):
        if not start.startswith(("Log of Meson", "Start testing: ")) and (results := read_console(path)):
            return results
        _refuse_other_formats(path, start)
    return read_ctest_log(path)


def read_results(path: Path) -> Results:
    """The tests in a file of any format that is known, with names that hold across runs."""
    with open_results(path) as stream:
        start = stream.read(4096).decode("utf-8-sig", errors="replace")
    read = _read_xml if _XML.match(start) else _read_json if _JSON.match(start) else _read_text
    results = read(path, start)
    cases = results.cases
    printed = [case.name for case in cases]
    # One look at all names together spares a call for each.
    whole = "\0".join(printed)
    names = distinct(printed if stable_name(whole) == whole else map(stable_name, printed))
    if names == printed:
        return results
    named = [case if name == case.name else case._replace(name=name) for name, case in zip(names, cases, strict=True)]
    return results._replace(cases=named)
