"""`macro-policy`: what each declared assert macro does, for every backend and switch, against its `checks_when`."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from orchestrator import process
from orchestrator.audits.context import AuditContext
from orchestrator.audits.headers import Headers
from orchestrator.audits.macros.probe import MacroProbe, Observation
from orchestrator.diagnostics.locator import BUILD
from orchestrator.errors import UserError
from orchestrator.findings.completion import cause_of
from orchestrator.findings.drafts import Draft, Judgement, Part
from orchestrator.findings.parts import macro_part, possible_macro_parts
from orchestrator.matrix.config import Macro, Spec
from orchestrator.matrix.selectors import selects
from orchestrator.results.model import Behavior, CellResult, Excerpt, Gap, Location, MacroRow, Record, Settings, Table
from orchestrator.toolchain.source_text import line_at, without_comments

_DOES: dict[Behavior, str] = {
    "check": "checks",
    "evaluates": "ignores its result",
    "assume": "is only an assumption",
    "no-op": "does nothing",
    "error": "does not compile",
}
_UNKNOWN_REMEDY = "Give that backend a compiler that works here, and run again."
_REMEDY = (
    "Change the macro's definition or the flags that select it. If this is how it should be, say so in `checks_when`."
)


class Row(Record):
    settings: Settings
    """The backend and the switches."""
    behavior: Behavior
    reason: str = ""
    defined: bool = True
    location: Location
    excerpt: Excerpt | None = None


class Probed(Record):
    name: str
    header: str
    rows: list[Row]


class Facts(Record):
    macros: list[Probed]


def _find_header(headers: Headers, macro: Macro) -> str:
    """It is named from the matrix's folder, or else as an #include names it."""
    workspace = headers.workspace
    named = macro.header.replace(BUILD, str(headers.workspace.build))
    for base in (workspace.matrix_folder, workspace.source, workspace.root):
        if (base / named).is_file():
            return headers.real(str(base / named))
    fitting = {path for path in headers.included if path.endswith(f"/{named}")} or set(headers.resolve(named))
    if len(fitting) != 1:
        problem = f"could be any of {', '.join(sorted(map(headers.name, fitting)))}" if fitting else "does not exist"
        raise UserError(f"`audits.macros`: the header '{macro.header}' of {macro.name} {problem}")
    return fitting.pop()


def _row(headers: Headers, macro: Macro, header: str, settings: Settings, seen: Observation) -> Row:
    if seen.definition:
        file, line = headers.path(seen.definition.file), seen.definition.line
    else:
        text = without_comments(headers.text(header))
        first = re.search(rf"#[ \t]*define[ \t]+{macro.name}\b", text)
        file, line = header, line_at(text, first.start()) if first else None
    place = headers.workspace.locator.place(file, line)
    shared = seen.model_dump(include={"behavior", "reason", "defined"})
    return Row(settings=settings, location=place.location, excerpt=place.excerpt, **shared)


def _probe(headers: Headers, macro: Macro, header: str) -> Probed:
    values = itertools.product(("off", "on"), repeat=len(macro.switches))
    switches = [dict(zip(macro.switches, choice, strict=True)) for choice in values]
    probes = [MacroProbe(headers, macro.name, header, backend) for backend in macro.backends]
    cases = list(itertools.product(probes, switches))
    seen = process.in_threads(lambda case: case[0].observe(case[1]), cases, headers.workspace.pool.size)
    tried = [entry for entry in seen if entry.behavior != "unknown"]
    if any(probe.kind == "cpu" for probe in probes) and not any(entry.header_compiles for entry in tried):
        # That says nothing about the macro: these are not the flags that the header needs.
        problem = f"{headers.name(header)} does not compile: "
        seen = [
            Observation(behavior="unknown", reason=problem + entry.reason) if entry in tried else entry
            for entry in seen
        ]
    rows = [
        _row(headers, macro, header, {"backend": probe.backend.name} | setting, entry)
        for (probe, setting), entry in zip(cases, seen, strict=True)
    ]
    return Probed(name=macro.name, header=macro.header, rows=rows)


def collect(context: AuditContext) -> dict[str, Any] | None:
    if not (macros := context.spec.audits.macros):
        return None
    headers = Headers(context)
    within = headers.within_reach_of_change()
    found = [(macro, _find_header(headers, macro)) for macro in macros]
    if within is not None:
        # Without a unit that reads the header, the flags would be a mere guess.
        reached = within & headers.included.union(context.changed or ())
        found = [(macro, header) for macro, header in found if header in reached]
    probed = [_probe(headers, macro, header) for macro, header in found]
    return Facts(macros=probed).model_dump(mode="json") if probed else None


def _must_check(macro: Macro, settings: Settings) -> bool:
    if isinstance(macro.checks_when, list):
        return selects(macro.checks_when, settings)
    return macro.checks_when == "always"


def _peers(row: Row, rows: Sequence[Row]) -> list[Row]:
    """The rows with the same switches, on any backend."""
    return [other for other in rows if other.settings | {"backend": ""} == row.settings | {"backend": ""}]


def _hidden_parts(macro: Macro, unknown: Row, rows: Sequence[Row]) -> list[str]:
    """The faults that could show if this row were known: its own, and those of backends that must agree with it."""
    parts = possible_macro_parts(unknown.settings)
    if macro.checks_when is None:
        idle = [peer for peer in _peers(unknown, rows) if peer.behavior not in ("check", "unknown")]
        parts += [macro_part(peer.settings, peer.behavior) for peer in idle]
    return parts


def _faults(macro: Macro, cell: Settings, rows: Sequence[Row]) -> Iterator[tuple[Row, str]]:
    """The rows of one cell that break the policy, each with what was due."""
    known = [row for row in rows if row.behavior != "unknown"]
    for row in known:
        checks = row.behavior == "check"
        if row.behavior == "error":
            yield row, "it should compile"
        elif macro.checks_when is not None:
            if checks != _must_check(macro, cell | row.settings):
                yield row, "it should not" if checks else "it should check"
        elif not checks:
            peers = _peers(row, known)
            if checking := [other.settings["backend"] for other in peers if other.behavior == "check"]:
                yield row, f"it checks on {', '.join(checking)}"


def _title(macro: Macro, faults: Sequence[tuple[str, Row, str]], undefined: bool) -> str:
    _, first, due = faults[0]
    if undefined:
        return first.reason
    alike = [row for _, row, other in faults if (row.behavior, other) == (first.behavior, due)]
    backends = list(dict.fromkeys(row.settings["backend"] for row in alike))
    where = f" on {', '.join(backends)}" if len(macro.backends) > 1 else ""
    switches = [
        f"{name} {first.settings[name]}" for name in macro.switches if len({row.settings[name] for row in alike}) == 1
    ]
    where += f" with {' and '.join(switches)}" if switches else ""
    return f"{macro.name} {_DOES[first.behavior]}{where}" + ("" if first.behavior == "error" else f", where {due}")


def _draft(macro: Macro, rows: Mapping[str, Sequence[Row]], settings: Mapping[str, Settings]) -> Draft | None:
    faults = [(cell, row, due) for cell in rows for row, due in _faults(macro, settings[cell], rows[cell])]
    if not faults:
        return None
    known = {cell: [row for row in entries if row.behavior != "unknown"] for cell, entries in rows.items()}
    undefined = not any(row.defined for entries in known.values() for row in entries)
    cells: dict[tuple[str, ...], list[str]] = {}
    for cell, row, due in faults:
        cells.setdefault((*row.settings.values(), row.behavior, due), []).append(cell)
    table = Table(
        title=f"Where {macro.name} breaks its policy",
        columns=[*faults[0][1].settings, "behavior", "but", "cells"],
        rows=[[*values, ", ".join(names)] for values, names in cells.items()],
    )
    affected: dict[str, list[str]] = {cell: [] for cell, _, _ in faults}
    return Draft(
        kind="macro-policy",
        key=(macro.name,),
        title=_title(macro, faults, undefined),
        affected=affected,
        parts=[Part(cell, macro_part(row.settings, row.behavior)) for cell, row, _ in faults],
        passing=[cell for cell in rows if known[cell] and cell not in affected],
        location=faults[0][1].location,
        excerpt=faults[0][1].excerpt,
        details=[] if undefined else list(dict.fromkeys(row.reason for _, row, _ in faults if row.reason)),
        tables=[] if undefined else [table],
        remedy="Correct the `name` or the `header` under `audits.macros`." if undefined else _REMEDY,
    )


def judge(facts: Mapping[str, Any], results: Sequence[CellResult], spec: Spec) -> Judgement:
    found = {cell: Facts.model_validate(entry) for cell, entry in facts.items()}
    settings = {result.id: result.settings for result in results}
    judgement = Judgement()
    for macro in spec.audits.macros:
        backends = {backend.name for backend in macro.backends}
        rows = {
            cell: probed.rows
            for cell, entry in found.items()
            for probed in entry.macros
            if (probed.name, probed.header) == (macro.name, macro.header)
            and all(row.settings.keys() == {"backend", *macro.switches} for row in probed.rows)
            and {row.settings["backend"] for row in probed.rows} == backends
        }
        for cell, row in [(name, entry) for name in rows for entry in rows[name]]:
            judgement.macros.append(
                MacroRow(name=macro.name, settings=settings[cell] | row.settings, behavior=row.behavior)
            )
            if row.behavior == "unknown":
                reason = f"for {macro.name} on {row.settings['backend']}, {row.reason}"
                cause = cause_of("macro-policy", (macro.name,))
                parts = _hidden_parts(macro, row, rows[cell])
                gap = Gap(
                    check="macro-policy",
                    cells=[cell],
                    reason=reason,
                    remedy=_UNKNOWN_REMEDY,
                    causes=[cause],
                    parts=parts,
                )
                judgement.gaps.append(gap)
        if draft := _draft(macro, rows, settings):
            judgement.drafts.append(draft)
    return judgement
