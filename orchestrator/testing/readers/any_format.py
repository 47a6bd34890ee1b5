"""Reads test results that were made elsewhere, whatever their format."""

from __future__ import annotations

import re
from pathlib import Path

from orchestrator.testing.cases import Results, distinct, open_results, stable_name
from orchestrator.testing.readers.ctest_log import read_ctest_log
from orchestrator.testing.readers.junit import read_junit
from orchestrator.testing.readers.lit_json import read_lit_json

_XML = re.compile(r"\s*<[?!A-Za-z]")
_JSON = re.compile(r'\s*\{\s*(?:["}]|\Z)')


def read_results(path: Path) -> Results:
    """The tests in a JUnit file, a lit JSON file or a ctest console log, with names that hold across runs."""
    with open_results(path) as stream:
        start = stream.read(4096).decode("utf-8-sig", errors="replace")
    if _XML.match(start):
        cases, contradictions = read_junit(path)
    elif _JSON.match(start):
        tests = read_lit_json(path)
        cases = [test.case for test in tests]
        contradictions = [
            f"lacks the cases that shared a shard with {test.case.name}" for test in tests if test.ended_shard
        ]
    else:
        cases, contradictions = read_ctest_log(path)
    printed = [case.name for case in cases]
    # One look at all names together spares a call for each.
    whole = "\0".join(printed)
    names = distinct(printed if stable_name(whole) == whole else map(stable_name, printed))
    if names == printed:
        return Results(cases, contradictions)
    named = [case if name == case.name else case._replace(name=name) for name, case in zip(names, cases, strict=True)]
    return Results(named, contradictions)
