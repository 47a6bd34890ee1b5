"""Reads a testlog.json that Meson wrote elsewhere."""

from __future__ import annotations

import io
import re
from pathlib import Path

from orchestrator.errors import UserError
from orchestrator.testing.cases import Case, Results, open_results
from orchestrator.testing.runners.meson.log import read_log

# Meson's versions print `project:suite / name`, `suite - project:name` or `project:name`.
_NEW_NAME = re.compile(r"(?:(?P<suite>\S+) - )?(?P<project>[^\s:/]+):(?P<name>(?!\S+ / ).*)")


def _name(printed: str) -> str:
    """The same with every version of Meson, where the test is in a suite."""
    found = _NEW_NAME.fullmatch(printed)
    return f"{found['project']}:{found['suite']} / {found['name']}" if found and found["suite"] else printed


def read_meson_json(path: Path) -> Results:
    cases = []
    with open_results(path) as stream, io.TextIOWrapper(stream, "utf-8-sig", "replace") as text:
        for number, line in enumerate(text, 1):
            runs = read_log([line])
            if line.strip() and not runs:
                raise UserError(f"{path}:{number} is truncated, or is not a finished test as Meson logs it.")
            cases += [
                Case(_name(run.printed_name), run.outcome, run.output, run.was_killed, run.reason("")) for run in runs
            ]
    # Tests end in any order.
    return Results(sorted(cases, key=lambda case: case.name), [])
