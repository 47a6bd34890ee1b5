"""Pivots a report's flat lists into tables."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.results.model import CellSummary, MacroRow, Outcome, Table

MACRO_LEGEND = {
    "check": "stops the program",
    "evaluates": "runs the expression and ignores it",
    "assume": "tells the optimizer that it holds",
    "no-op": "does nothing",
    "error": "does not compile",
    "unknown": "could not be probed here",
}
_FOLLOW_FROM_BUILD_TYPE = ("optimized", "asserts")


def macro_tables(rows: Sequence[MacroRow]) -> list[Table]:
    """One table a macro: a column for each backend, and rows by only those settings that change its behavior."""
    names = dict.fromkeys(row.name for row in rows)
    return [_macro_table(name, [row for row in rows if row.name == name]) for name in names]


def macro_legend(rows: Sequence[MacroRow]) -> str:
    used = {row.behavior for row in rows}
    return "; ".join(f"{behavior}: {meaning}" for behavior, meaning in MACRO_LEGEND.items() if behavior in used)


def _macro_table(name: str, rows: list[MacroRow]) -> Table:
    keys = list(dict.fromkeys(key for row in rows for key in row.settings if key != "backend"))
    distinct = _ambiguity(rows, keys)
    # Of two settings that say the same, the more telling one is tried last, and so stays.
    for key in sorted(keys, key=lambda key: (key != "build_type", key == "asserts", key == "optimized")):
        fewer = [other for other in keys if other != key]
        if _ambiguity(rows, fewer) == distinct:
            keys = fewer
    behaviors = _behaviors(rows, keys)
    backends = list(dict.fromkeys(backend for backend, _ in behaviors))
    return Table(
        title=name,
        columns=[*(keys or ["settings"]), *(backend or "behavior" for backend in backends)],
        rows=[
            [*(values or ["any"]), *("/".join(sorted(behaviors.get((backend, values), "-"))) for backend in backends)]
            for values in sorted({values for _, values in behaviors})
        ],
    )


def _behaviors(rows: list[MacroRow], keys: list[str]) -> dict[tuple[str, tuple[str, ...]], set[str]]:
    behaviors: dict[tuple[str, tuple[str, ...]], set[str]] = {}
    for row in rows:
        values = tuple(row.settings.get(key, "-") for key in keys)
        behaviors.setdefault((row.settings.get("backend", ""), values), set()).add(row.behavior)
    return behaviors


def _ambiguity(rows: list[MacroRow], keys: list[str]) -> int:
    """How many rows these settings leave with more than one behavior."""
    behaviors = _behaviors(rows, keys)
    places = ((row.settings.get("backend", ""), tuple(row.settings.get(key, "-") for key in keys)) for row in rows)
    return sum(len(behaviors[place]) > 1 for place in places)


def axes(cell: CellSummary) -> dict[str, str]:
    """The settings that select a cell."""
    return {name: value for name, value in cell.settings.items() if name not in _FOLLOW_FROM_BUILD_TYPE}


def cell_grid(cells: Sequence[CellSummary]) -> tuple[list[str], dict[str, list[CellSummary | None]]]:
    """Build types across and the other axes down. Both are empty where the settings do not tell the cells apart."""
    places = {}
    for cell in cells:
        others = axes(cell)
        build_type = others.pop("build_type", "")
        places[", ".join(f"{name}={value}" for name, value in others.items()), build_type] = cell
    columns = list(dict.fromkeys(build_type for _, build_type in places))
    if len(places) < len(cells) or "" in columns:
        return [], {}
    return columns, {row: [places.get((row, column)) for column in columns] for row, _ in places}


def differing_tests(cells: Sequence[CellSummary]) -> list[tuple[str, tuple[Outcome | None, ...]]]:
    """The tests whose outcome is not the same in all these cells, those that fail somewhere first."""
    names = {name for cell in cells[1:] for name, _ in cell.tests.items() ^ cells[0].tests.items()}
    rows = [(name, tuple(cell.tests.get(name) for cell in cells)) for name in sorted(names)]
    harmless = {"passed", "skipped", None}
    return sorted(rows, key=lambda row: harmless.issuperset(row[1]))


def rows_to_show(table: Table, most: int) -> list[tuple[list[str], bool]]:
    """At most so many rows, in order, each with whether it is marked. Marked rows are the last to be left out."""
    marked = set(table.marked)
    kept = sorted(range(len(table.rows)), key=lambda index: index not in marked)[:most]
    return [(table.rows[index], index in marked) for index in sorted(kept)]
