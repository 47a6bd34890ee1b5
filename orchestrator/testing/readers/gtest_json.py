"""Reads the file that GoogleTest writes with `--gtest_output=json`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError
from orchestrator.testing.cases import Case, Results, as_on_gtest_console, kept_output
from orchestrator.testing.readers.json_list import read_list


def _cases(suite: dict[str, Any]) -> Iterator[Case]:
    for test in suite["testsuite"]:
        # What fails outside the tests of a suite has an entry without a name.
        name = ".".join(filter(None, [suite["name"], test["name"]]))
        if failures := test.get("failures"):
            text = "\n".join(failure["failure"] for failure in failures)
            yield Case(name, "failed", kept_output("failed", as_on_gtest_console(text)))
        else:
            yield Case(name, "skipped" if test["status"] == "NOTRUN" or test.get("result") == "SKIPPED" else "passed")


def read_gtest_json(path: Path) -> Results:
    suites = read_list(path, "testsuites", "--gtest_output=json")
    try:
        return Results([case for suite in suites for case in _cases(suite)], [])
    except (LookupError, TypeError, AttributeError):
        raise UserError(f"{path} is JSON, but not the results that `--gtest_output=json` writes.") from None
