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


def _ascii_json(record: BaseModel) -> str:
    """Returns a record as ASCII JSON, as one emoji would make Python keep the report in four bytes a character."""
    with suppress(ValueError):
        if (text := record.model_dump_json()).isascii():
            return text
    return json.dumps(record.model_dump())
