"""Pivots a report's flat lists into tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.results.model import ReportSection, Table
from orchestrator.results.report import CellSummary, MacroRow, Report

MACRO_LEGEND = {
    "check": "stops the program",
    "evaluates": "runs the expression and ignores it",
    "assume": "tells the optimizer that it holds",
    "no-op": "does nothing",
    "error": "does not compile",
    "unknown": "could not be probed here",
}
_FOLLOW_FROM_BUILD_TYPE = ("optimized", "asserts")


class Grid(NamedTuple):
    """The cells with build types across and the other axes down."""

    columns: list[str]
    rows: dict[str, list[CellSummary | None]]


class ShownRow(NamedTuple):
    """A row of a table, and whether it shows the fault."""

    values: list[str]
    marked: bool


def audit_sections(report: Report) -> list[ReportSection]:
    """Lists the sections that audits add. The macros are stored as rows, for scripts, and become tables here."""
    if not report.macros:
        return report.sections
    legend = _macro_legend(report.macros)
    is_partial = bool(report.extent.left_out) or any(
        cell.status.endswith(("missing", "configure-failed")) for cell in report.cells
    )
    tables = macro_tables(report.macros, is_partial)
    return [ReportSection(title="Assert macros", tables=tables, legend=legend), *report.sections]


def macro_tables(rows: Sequence[MacroRow], is_partial: bool = False) -> list[Table]:
    """Returns a table per macro: a column for each backend, and rows by the settings that change its behavior.

    Where cells were left out, the other settings may matter too, so a row names those as well.
    """
    names = dict.fromkeys(row.name for row in rows)
    return [_macro_table(name, [row for row in rows if row.name == name], is_partial) for name in names]


def _macro_legend(rows: Sequence[MacroRow]) -> str:
    used = {row.behavior for row in rows}
    return "; ".join(f"{behavior}: {meaning}" for behavior, meaning in MACRO_LEGEND.items() if behavior in used)


def _deciding_settings(rows: list[MacroRow]) -> list[str]:
    """Lists the settings that a macro's behavior depends on."""
    keys = list(dict.fromkeys(key for row in rows for key in row.settings if key != "backend"))
    distinct = _ambiguity(rows, keys)
    # Of two settings that say the same, the more telling one is tried last, and so stays.
    for key in sorted(keys, key=lambda key: (key != "build_type", key == "asserts", key == "optimized")):
        fewer = [other for other in keys if other != key]
        if _ambiguity(rows, fewer) == distinct:
            keys = fewer
    return keys


def _macro_table(name: str, rows: list[MacroRow], is_partial: bool) -> Table:
    keys = _deciding_settings(rows)
    behaviors = _behaviors(rows, keys)
    backends = list(dict.fromkeys(backend for backend, _ in behaviors))
    probed = dict.fromkeys(key for row in rows for key in row.settings if key not in ("backend", "optimized", *keys))
    has_one_side = len({row.settings.get("asserts") for row in rows}) == 1
    others = [key for key in probed if is_partial or (key == "asserts" and (has_one_side or not keys))]

    def line(values: tuple[str, ...]) -> list[str]:
        own = [row.settings for row in rows if tuple(row.settings.get(key, "-") for key in keys) == values]
        tried = (", ".join(dict.fromkeys(settings.get(key, "-") for settings in own)) for key in others)
        return [*values, *tried, *("/".join(sorted(behaviors.get((backend, values), "-"))) for backend in backends)]

    columns = [*keys, *others, *(backend or "behavior" for backend in backends)]
    return Table(title=name, columns=columns, rows=list(map(line, sorted({values for _, values in behaviors}))))


def _behaviors(rows: list[MacroRow], keys: list[str]) -> dict[tuple[str, tuple[str, ...]], set[str]]:
    behaviors: dict[tuple[str, tuple[str, ...]], set[str]] = {}
    for row in rows:
        values = tuple(row.settings.get(key, "-") for key in keys)
        behaviors.setdefault((row.settings.get("backend", ""), values), set()).add(row.behavior)
    return behaviors


def _ambiguity(rows: list[MacroRow], keys: list[str]) -> int:
    """Counts the rows that these settings leave with more than one behavior."""
    behaviors = _behaviors(rows, keys)
    places = ((row.settings.get("backend", ""), tuple(row.settings.get(key, "-") for key in keys)) for row in rows)
    return sum(len(behaviors[place]) > 1 for place in places)


def axes(cell: CellSummary) -> dict[str, str]:
    """Returns the settings that select a cell."""
    return {name: value for name, value in cell.settings.items() if name not in _FOLLOW_FROM_BUILD_TYPE}


def cell_grid(cells: Sequence[CellSummary]) -> Grid:
    """Arranges the cells in a grid, which is empty where the settings do not tell them apart."""
    places = {}
    for cell in cells:
        others = axes(cell)
        build_type = others.pop("build_type", "")
        places[", ".join(f"{name}={value}" for name, value in others.items()), build_type] = cell
    columns = list(dict.fromkeys(build_type for _, build_type in places))
    if len(places) < len(cells) or "" in columns:
        return Grid([], {})
    return Grid(columns, {row: [places.get((row, column)) for column in columns] for row, _ in places})


def rows_to_show(table: Table, most: int) -> list[ShownRow]:
    """Returns at most `most` rows, in order. Marked rows are the last to be left out."""
    marked = set(table.marked)
    kept = sorted(range(len(table.rows)), key=lambda index: index not in marked)[:most]
    return [ShownRow(table.rows[index], index in marked) for index in sorted(kept)]
