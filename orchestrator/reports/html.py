"""report.html: one file that loads nothing. This module decides what fits on the page; the template lays it out."""

from __future__ import annotations

import base64
import functools
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from orchestrator import text
from orchestrator.reports import folding, tables, wording
from orchestrator.results.model import CellSummary, Finding, PastRun, Report

# Together these keep the page under 5 MB.
BYTES_FOR_CARDS = 1_500_000
BYTES_FOR_TESTS = 1_500_000
MOST_LISTED = 1000
MOST_RUNS_PLOTTED = 366


def render(report: Report) -> str:
    script = _resource("report.js")
    columns, rows = tables.cell_grid(report.cells)
    runs = report.history[-MOST_RUNS_PLOTTED:]
    sections = _sections(folding.sections(report.findings))
    tests = _test_table(report.cells)
    slowest = max([0, *(cell.seconds for cell in report.cells)])
    contents = [
        ("gaps", "Not checked", report.gaps),
        ("cells", "Cells", True),
        ("findings-1", "Findings", sections),
        ("tests", "Tests", tests["differing"]),
        ("macros", "Macros", report.macros),
        ("cost", "Cost", slowest),
        ("notes", "Notes", wording.notes(report)),
    ]
    return (
        _environment()
        .get_template("report.html.j2")
        .render(
            report=report,
            style=Markup(_resource("report.css")),
            script=Markup(script),
            script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            highlights=_highlights(report),
            persisting=[finding for finding in report.findings if finding.status == "persisting"],
            contents={anchor: name for anchor, name, present in contents if present},
            columns=columns,
            rows=rows,
            sections=sections,
            anchors={
                each.id for _, cards, _ in sections for block, _ in cards for each in block.findings[:MOST_LISTED]
            },
            tests=tests,
            runs=runs,
            tallest=max([1, *map(_height, runs)]),
            slowest=slowest,
            cheapest=_cheapest(report),
        )
    )


def _resource(name: str) -> str:
    return files("orchestrator.templates").joinpath(name).read_text(encoding="utf-8")


@functools.cache
def _environment() -> jinja2.Environment:
    """Compiling is most of a small report's cost, so each section is a template that is loaded only if it is shown."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_resource),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
        finalize=lambda value: text.printable(value) if type(value) is str else value,
    )
    environment.globals.update(say=wording, text=text, tables=tables, most_listed=MOST_LISTED)
    environment.globals["parts"] = environment.get_template("report-parts.html.j2").module
    return environment


def _highlights(report: Report) -> list[Finding]:
    """What the first screen lists: the news or, with nothing to compare with, the worst."""
    return wording.new_findings(report) if len(report.history) > 1 else report.findings


def _sections(
    sections: list[tuple[str, list[folding.Block]]],
) -> list[tuple[str, list[tuple[folding.Block, Markup]], list[Finding]]]:
    """Each heading with the cards that fit, and the findings that only get a line. New findings get cards first."""
    laid_out = []
    for heading, blocks in sections:
        cards = {}
        room = BYTES_FOR_CARDS // len(sections)
        for index in sorted(range(len(blocks)), key=lambda index: blocks[index].lead.status != "new"):
            markup = Markup(_environment().get_template("report-card.html.j2").render(block=blocks[index]))
            room -= len(markup.encode())
            if room < 0:
                break
            cards[index] = markup
        rest = [finding for index, block in enumerate(blocks) if index not in cards for finding in block.findings]
        laid_out.append((heading, [(blocks[index], cards[index]) for index in sorted(cards)], rest))
    return laid_out


def _test_table(cells: Sequence[CellSummary]) -> dict[str, Any]:
    """The differing tests as data for the script. Rows refer to shared patterns of outcomes, as there are few."""
    tested = [cell for cell in cells if cell.tests]
    differing = tables.differing_tests(tested)
    patterns: dict[tuple[str | None, ...], int] = {}
    rows = []
    room = BYTES_FOR_TESTS
    for name, outcomes in differing:
        shown = text.one_line(text.clipped(name, 500))
        room -= len(_script_json(shown)) + 10 + (0 if outcomes in patterns else len(_script_json(outcomes)))
        if room < 0:
            break
        rows.append((shown, patterns.setdefault(outcomes, len(patterns))))
    data = _script_json({"patterns": list(patterns), "rows": rows})
    return {"cells": tested, "differing": len(differing), "included": len(rows), "data": Markup(data)}


def _script_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _height(run: PastRun) -> int:
    return run.errors + run.warnings + run.known


def _cheapest(report: Report) -> dict[str, Any] | None:
    cells = [cell for cell in report.cells if cell.id in report.cheapest_cells]
    if not cells:
        return None
    total = sum(cell.seconds for cell in report.cells)
    # Where a cell has no time, such as a missing one, a share would be made up.
    timed = all(cell.seconds for cell in report.cells)
    selectors = [", ".join(f"{name}: {value}" for name, value in tables.axes(cell).items()) for cell in cells]
    return {
        "ids": [cell.id for cell in cells],
        "percent": max(1, round(100 * sum(cell.seconds for cell in cells) / total)) if timed else None,
        "yaml": "sets:\n  pull_request:\n" + "\n".join(f"    - {{{each}}}" for each in selectors)
        if all(selectors)
        else "",
    }
