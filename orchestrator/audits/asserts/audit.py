"""The list of asserts: each cell's part of it, and the rows that the parts make together."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from orchestrator.audits.asserts.index import Assert, AssertIndex
from orchestrator.audits.asserts.sources import SourceAsserts
from orchestrator.audits.asserts.text import is_marker, one_line
from orchestrator.audits.view import CellView, Collected
from orchestrator.findings.drafts import Judgement
from orchestrator.matrix.config import Spec
from orchestrator.results.asserts import AssertRow
from orchestrator.results.model import CellResult, Record

NAME = "asserts"
"""The key of these facts in a result. It is no kind of finding, so `severity` cannot turn the list off."""


class FileFacts(Record):
    """The asserts of one file in one cell, by line."""

    expressions: dict[int, str]
    live: list[int] = []
    markers: list[int] = []
    """Those that are not meant to be reached, such as `assert(0)`."""
    macros: dict[int, str] = {}
    """The assert macro of each, where that is not `assert`."""


class Facts(Record):
    """One cell's part of the list."""

    files: dict[str, FileFacts]
    partial: bool = False
    """It has only what a change reaches."""


def _written(view: CellView, sources: SourceAsserts) -> Iterable[Assert]:
    """Returns the asserts that the text has, whether or not anything compiles them."""
    for file, uses in sources.uses.items():
        if view.changed is not None and sources.path(file) not in view.changed:
            continue
        for use in uses:
            if not use.is_foreign:
                expression = use.expression or one_line(use.call)
                place = file, use.line, use.last_line
                yield Assert(*place, expression, use.macro, False, is_marker(expression), root=use.root)


def _by_line(asserts: Iterable[Assert]) -> dict[str, dict[int, list[Assert]]]:
    files: dict[str, dict[int, list[Assert]]] = {}
    for each in asserts:
        files.setdefault(each.file, {}).setdefault(each.line, []).append(each)
    return files


def _file_facts(lines: Mapping[int, list[Assert]]) -> FileFacts:
    ordered = dict(sorted(lines.items()))
    return FileFacts(
        expressions={
            line: one_line("; ".join(dict.fromkeys(each.expression for each in found)))
            for line, found in ordered.items()
        },
        live=[line for line, found in ordered.items() if any(each.live for each in found)],
        markers=[line for line, found in ordered.items() if all(each.is_marker for each in found)],
        macros={line: found[0].root for line, found in ordered.items() if found[0].root != "assert"},
    )


def collect(view: CellView, asserts: AssertIndex) -> Collected:
    compiled = dict.fromkeys(each for found in asserts.listing.found.values() for each in found)
    files = _by_line(_written(view, asserts.sources))
    for file, lines in _by_line(compiled).items():
        files.setdefault(file, {}).update(lines)
    facts = Facts(files={file: _file_facts(files[file]) for file in sorted(files)}, partial=view.changed is not None)
    # A gap names a kind of finding, and these two rest on the list.
    check = "unreached-assert" if view.spec.severity.get("side-effect") == "off" else "side-effect"
    return Collected(facts.model_dump(mode="json", exclude_defaults=True), asserts.gaps(check))


def judge(facts: Mapping[str, Any], results: Sequence[CellResult], spec: Spec) -> Judgement:
    expressions: dict[tuple[str, int], str] = {}
    live: dict[tuple[str, int], list[str]] = {}
    macros: dict[tuple[str, int], str] = {}
    cells = {cell: Facts.model_validate(data) for cell, data in facts.items()}
    for cell, found in cells.items():
        for file, entry in found.files.items():
            for line, expression in entry.expressions.items():
                expressions.setdefault((file, line), expression)
            macros |= {(file, line): macro for line, macro in entry.macros.items()}
            for line in entry.live:
                # Only a cell that compiles a macro's call knows the conditions in it.
                if (file, line) not in live:
                    expressions[file, line] = entry.expressions.get(line, "")
                live.setdefault((file, line), []).append(cell)
    rows = [
        AssertRow(file=row[0], line=row[1], expression=text, macro=macros.get(row, "assert"), live=live.get(row, []))
        for row, text in sorted(expressions.items())
    ]
    return Judgement(asserts=rows, asserts_partial=any(found.partial for found in cells.values()))
