"""Reads the file that GoogleTest writes with `--gtest_output=json`."""

from __future__ import annotations

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError
from orchestrator.testing.cases import Case, Results, as_on_gtest_console, kept_output, open_results
from orchestrator.testing.readers.json_stream import NoSuchListError, items_of


def _cases(suite: dict[str, Any]) -> Iterator[Case]:
    for test in suite["testsuite"]:
        # What fails outside the tests of a suite has an entry without a name.
        name = ".".join(filter(None, [suite["name"], test["name"]]))
        if failures := test.get("failures"):
            text = "\n".join(failure["failure"] for failure in failures).encode(errors="replace").decode()
            yield Case(name, "failed", kept_output("failed", as_on_gtest_console(text)))
        else:
            yield Case(name, "skipped" if test["status"] == "NOTRUN" or test.get("result") == "SKIPPED" else "passed")


def read_gtest_json(path: Path) -> Results:
    with open_results(path) as stream, io.TextIOWrapper(stream, "utf-8-sig", "replace") as text:
        try:
            return Results([case for suite in items_of(text, "testsuites") for case in _cases(suite)], [])
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path} is truncated or is not valid JSON: {error}.") from error
        except (NoSuchListError, LookupError, TypeError, AttributeError):
            raise UserError(f"{path} is JSON, but not the results that `--gtest_output=json` writes.") from None
