"""report.json: the whole report, for scripts and for `--baseline`."""

from __future__ import annotations

import json
from contextlib import suppress

from pydantic import BaseModel

from orchestrator.results.report import Report

MOST_OUTCOMES_INDENTED = 20_000


def render(report: Report) -> str:
    if len(report.asserts) + sum(len(cell.tests) for cell in report.cells) <= MOST_OUTCOMES_INDENTED:
        # A file name that is not UTF-8 holds lone surrogates, which cannot be written.
        return json.dumps(report.model_dump(), indent=2, ensure_ascii=False).encode(errors="replace").decode() + "\n"
    # Cell by cell, so that a hundred megabytes are copied only once.
    pieces = [json.dumps(report.model_dump(exclude={"cells"})).removesuffix("}"), ', "cells": [']
    for index, cell in enumerate(report.cells):
        pieces += [",\n" if index else "\n", _ascii_json(cell)]
    return "".join([*pieces, "]}\n"])


def render_for_fix(report: Report) -> str:
    """Returns the report without what `buildparity fix` does not read."""
    files = {finding.location.file for finding in report.findings if finding.fix and finding.location}
    brief = {"id", "kind", "severity", "title", "location"}
    data = report.model_dump(include={"format", "verdict", "extent"})
    data["cells"] = [cell.model_dump(include={"id", "settings", "status"}) for cell in report.cells]
    data["findings"] = [finding.model_dump(include=None if finding.fix else brief) for finding in report.findings]
    data["asserts"] = [row.model_dump() for row in report.asserts if row.file in files]
    return json.dumps(data, ensure_ascii=False)


def _ascii_json(record: BaseModel) -> str:
    """Returns a record as ASCII JSON, as one emoji would make Python keep the report in four bytes a character."""
    with suppress(ValueError):
        if (text := record.model_dump_json()).isascii():
            return text
    return json.dumps(record.model_dump())
