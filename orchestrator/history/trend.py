"""Sets a run against the earlier ones: what is new, what persists, what is fixed, and which cells earn their cost.

A marked report holds all that is still open, in `findings` and `unverified`, so each run builds on the one before.
"""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from orchestrator.findings.completion import LAST_GOOD_PLACEHOLDER
from orchestrator.findings.drafts import Part, nested
from orchestrator.findings.gaps import covers
from orchestrator.results.model import Finding, PastRun, Report, Scope, Sighting

# A cell that this many runs have not even planned has left the matrix, and holds no finding open.
RETIRED_AFTER_RUNS = 100
# A finding that the matrix has not looked for in this many runs is forgotten. If it is seen again, it is new.
FORGOTTEN_AFTER_RUNS = 30
EXACT_COVER_CELLS = 16


_SEEN_BY = {
    "check": {"configure", "ndebug", "layout", "macro-policy"},
    "diff": {"sanitizer", "assertion", "timeout", "test", "fails-everywhere", "flaky", "absent"},
}
_NEED_A_WHOLE_BUILD = {"link", "consumer", "abi-guard", "absent"}
_NEED_BOTH_SIDES = {"absent", "inert-setting", "abi-guard", "consumer"}


def mark(report: Report, earlier: Sequence[Report]) -> Report:
    """The report with all that follows from the earlier runs, which come oldest first."""
    past = _Past()
    for run in earlier:
        past.add(run if run.history else _follow(run, past))
    return _follow(report, past).model_copy(
        update={
            "history": [*(run.history[-1] if run.history else tally(run) for run in earlier), tally(report)],
            "cheapest_cells": _cheapest_cells([*earlier, report]),
        }
    )


def tally(report: Report) -> PastRun:
    fresh = [finding.severity for finding in report.findings if not finding.known]
    return PastRun(
        date=report.date,
        commit=report.commit,
        verdict=report.verdict,
        errors=fresh.count("error"),
        warnings=fresh.count("warning"),
        known=len(report.findings) - len(fresh),
    )


def _parts(finding: Finding) -> set[Part]:
    """All that a finding consists of. A pair that has no named parts is one part without a name."""
    return {Part(cell, name, test) for cell, test in finding.pairs() for name in finding.parts_of(cell, test) or [""]}


def _is_audited(finding: Finding, then: Scope, now: Scope) -> bool:
    """Whether the finding's audit still looks at all that it looked at then."""
    subject = finding.cause if finding.kind == "macro-policy" else finding.kind
    if subject not in now.audits:
        return finding.kind not in ("macro-policy", "consumer")
    return set(then.audits.get(subject, [])) <= set(now.audits[subject])


class _Evidence:
    """What one run can say about findings that it does not have."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.ids = {finding.id for finding in report.findings}
        self.cells = {cell.id: cell for cell in report.cells if cell.status not in ("missing", "configure-failed")}

    def can_see(self, finding: Finding, found_by_check: bool) -> bool:
        command = self.report.command
        if command == "check" and self.report.narrowed:
            return False
        # `check` compiles only some files, so it speaks only for the compile errors that it found itself.
        if command in _SEEN_BY and finding.kind not in _SEEN_BY[command]:
            return command == "check" and found_by_check
        if finding.kind in _NEED_BOTH_SIDES:
            return all(cell in self.cells for cell in (*finding.failing, *finding.passing))
        return bool(self.cells)

    def looks_for(self, finding: Finding, part: Part) -> bool:
        """False where the matrix has changed so that the cell would not show the finding, were it still there."""
        cell = self.cells.get(part.cell)
        if cell is None or cell.scope is None:
            return True
        then, now = finding.scopes.get(part.cell, Scope()), cell.scope
        if finding.kind in now.off or (then.build and now.build and then.build != now.build):
            return False
        if part.test and part.test not in cell.tests and self.report.command not in _SEEN_BY:
            return bool(now.suites) and set(then.suites) <= set(now.suites)
        return _is_audited(finding, then, now)

    def has_gap(self, finding: Finding, part: Part) -> bool:
        return any(covers(gap, finding, part.cell, part.test, part.name) for gap in self.report.gaps)

    def clears(self, finding: Finding, part: Part) -> bool:
        kind, test, cell = finding.kind, part.test, self.cells.get(part.cell)
        if cell is None or self.has_gap(finding, part) or not self.looks_for(finding, part):
            return False
        built = cell.status != "build-failed"
        if not test:
            return built or kind not in _NEED_A_WHOLE_BUILD
        # That a test is skipped is what `absent` is about, so there it is no lack of evidence.
        if test in cell.tests and kind != "absent":
            return cell.tests[test] == "passed"
        return built and bool(cell.tests) and self._selected(test)

    def _selected(self, test: str) -> bool:
        try:
            return not self.report.narrowed or re.search(self.report.narrowed, test) is not None
        except re.error:
            return False


class _Past:
    """The marked runs so far."""

    def __init__(self) -> None:
        self.runs: list[_Evidence] = []
        self.found_by_check: set[str] = set()

    def add(self, report: Report) -> None:
        self.runs.append(_Evidence(report))
        if report.command == "check":
            self.found_by_check |= self.runs[-1].ids

    def open_findings(self) -> list[Finding]:
        if not self.runs:
            return []
        last = self.runs[-1].report
        return [*(_with_scopes(finding, last) for finding in last.findings), *last.unverified]

    def last_good(self, finding: Finding, found_by_check: bool) -> Sighting | None:
        parts = _parts(finding)
        for run in reversed(self.runs):
            if (
                finding.id not in run.ids
                and run.can_see(finding, found_by_check)
                and all(run.clears(finding, part) for part in parts)
            ):
                return _sighting(run.report)
        return None

    def retired_cells(self, report: Report) -> set[str]:
        recent = [report, *(run.report for run in self.runs[-RETIRED_AFTER_RUNS:])]
        older = {cell.id for run in self.runs[:-RETIRED_AFTER_RUNS] for cell in run.report.cells}
        return older - {cell.id for run in recent for cell in run.cells}


def _with_scopes(finding: Finding, report: Report) -> Finding:
    scopes = {cell.id: cell.scope for cell in report.cells if cell.scope and cell.id in finding.failing}
    return finding.model_copy(update={"scopes": scopes})


def _follow(report: Report, past: _Past) -> Report:
    still_open = past.open_findings()
    before = {finding.id: finding for finding in _merged(still_open)}
    owners: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for old in before.values():
        for pair in old.pairs() if old.cause else ():
            owners[(old.cause, *pair)].append(old.id)

    findings = []
    heirs: dict[str, list[Finding]] = defaultdict(list)
    for finding in report.findings:
        related = {old for pair in finding.pairs() for old in owners.get((finding.cause, *pair), ())}
        ancestors = [before[old] for old in sorted(related | {finding.id}) if old in before]
        findings.append(_with_good_commit(_dated(finding, ancestors, report, past), report))
        for old in ancestors:
            heirs[old.id].append(findings[-1])

    now, retired = _Evidence(report), past.retired_cells(report)
    unverified: list[Finding] = []
    cleared, undecided = set(), set()
    for old in still_open:
        visible = now.can_see(old, old.id in past.found_by_check)
        parts = {part for part in _parts(old) if part.cell not in retired}
        pending = _pending(old, parts, heirs[old.id], now, visible)
        if pending or not (visible or old.failing):
            undecided.add(old.id)
            unverified += _carried(old, pending, heirs[old.id], now, visible)
        elif parts or not old.failing:
            cleared.add(old.id)
    fixed = [
        old.model_copy(update={"status": "fixed", "scopes": {}, "runs_out_of_scope": 0})
        for old in before.values()
        if old.id in cleared and old.id not in undecided and not heirs[old.id]
    ]
    # They stay apart, as a baseline covers the one and not the other.
    looked_for = _merged(each for each in unverified if not each.runs_out_of_scope)
    out_of_scope = _merged(each for each in unverified if each.runs_out_of_scope)
    return report.model_copy(update={"findings": findings, "fixed": fixed, "unverified": looked_for + out_of_scope})


def _pending(old: Finding, parts: set[Part], heirs: Sequence[Finding], now: _Evidence, visible: bool) -> set[Part]:
    """The parts of an earlier finding that this run neither has nor shows to be gone."""
    seen = {part for heir in heirs for part in _parts(heir)}
    seen_pairs = {(part.cell, part.test) for part in seen}
    pending = set()
    for part in parts - seen:
        if (part.cell, part.test) in seen_pairs:
            if part.name and now.has_gap(old, part):
                pending.add(part)
        elif not (visible and now.clears(old, part)):
            pending.add(part)
    return pending


def _carried(
    old: Finding, pending: set[Part], heirs: Sequence[Finding], now: _Evidence, visible: bool
) -> list[Finding]:
    """What stays open of an earlier finding, under its present name."""
    kept = {"severity": old.severity, "scopes": old.scopes}
    finding = heirs[0].model_copy(update=kept) if heirs else old
    if not pending:
        return [finding]
    outside = {part for part in pending if old.runs_out_of_scope or (visible and not now.looks_for(old, part))}
    carried = []
    if pending - outside:
        carried.append(_within(finding, pending - outside))
    if outside and old.runs_out_of_scope < FORGOTTEN_AFTER_RUNS:
        carried.append(_within(finding, outside).model_copy(update={"runs_out_of_scope": old.runs_out_of_scope + 1}))
    return carried


def _dated(finding: Finding, ancestors: list[Finding], report: Report, past: _Past) -> Finding:
    if not ancestors:
        last_good = past.last_good(_with_scopes(finding, report), report.command == "check")
        return finding.model_copy(update={"status": "new", "first_seen": _sighting(report), "last_good": last_good})
    oldest = min(ancestors, key=lambda old: old.first_seen.date if old.first_seen else "")
    blamed = next(filter(None, (each.introduced_by for each in (finding, oldest, *ancestors))), None)
    return finding.model_copy(
        update={
            "status": "persisting",
            "first_seen": oldest.first_seen,
            "last_good": oldest.last_good,
            "introduced_by": blamed,
        }
    )


def _with_good_commit(finding: Finding, report: Report) -> Finding:
    good = finding.last_good.commit if finding.last_good else None
    if not good or good == report.commit:
        return finding
    steps = [step.replace(LAST_GOOD_PLACEHOLDER, shlex.quote(good[:12])) for step in finding.next_steps]
    return finding.model_copy(update={"next_steps": steps})


def _sighting(report: Report) -> Sighting:
    return Sighting(commit=report.commit, date=report.date)


def _within(finding: Finding, parts: set[Part]) -> Finding:
    affected: dict[str, list[str]] = defaultdict(list)
    for cell, test in sorted({(part.cell, part.test) for part in parts}):
        affected[cell] += [test] if test else []
    return finding.model_copy(
        update={
            "failing": list(affected),
            "affected": dict(affected),
            "tests": sorted({part.test for part in parts if part.test}),
            "parts": nested(part for part in parts if part.name),
            "scopes": {cell: scope for cell, scope in finding.scopes.items() if cell in affected},
        }
    )


def _merged(findings: Iterable[Finding]) -> list[Finding]:
    """One finding an id, with the parts of all that have this id."""
    by_id: dict[str, Finding] = {}
    for finding in findings:
        if first := by_id.get(finding.id):
            both = first.model_copy(update={"scopes": finding.scopes | first.scopes})
            finding = _within(both, _parts(first) | _parts(finding))
        by_id[finding.id] = finding
    return list(by_id.values())


def _cheapest_cells(runs: Sequence[Report]) -> list[str]:
    latest = runs[-1]
    # Without timings, as in `diff`, the fewest cells win.
    costs = {cell.id: 1e-3 for cell in latest.cells}
    for run in runs:
        if run is latest or run.command not in _SEEN_BY:
            costs.update({cell.id: cell.seconds for cell in run.cells if cell.id in costs and cell.seconds > 0})
    needs = {frozenset(finding.failing) for run in runs for finding in run.findings if finding.severity != "note"}
    return cheapest_cover(needs, costs)


def cheapest_cover(needs: Iterable[frozenset[str]], costs: Mapping[str, float]) -> list[str]:
    """The cheapest cells that include one cell of each need, in the order of `costs`. Other cells are ignored."""
    wanted = {need.intersection(costs) for need in needs} - {frozenset()}
    cells = [cell for cell in costs if any(cell in need for need in wanted)]
    # Each cell's needs as a bit mask.
    meets = {cell: sum(1 << bit for bit, need in enumerate(wanted) if cell in need) for cell in cells}
    search = _exact_cover if len(cells) <= EXACT_COVER_CELLS else _greedy_cover
    chosen = search((1 << len(wanted)) - 1, meets, costs)
    for cell in sorted(chosen, key=lambda cell: -costs[cell]):
        if not meets[cell] & ~_union(meets[other] for other in chosen if other != cell):
            chosen.remove(cell)
    return [cell for cell in cells if cell in chosen]


def _union(masks: Iterable[int]) -> int:
    union = 0
    for mask in masks:
        union |= mask
    return union


def _exact_cover(unmet: int, meets: Mapping[str, int], costs: Mapping[str, float]) -> list[str]:
    best, best_cost = list(meets), float("inf")

    def extend(chosen: list[str], cost: float, rest: list[str], unmet: int) -> None:
        nonlocal best, best_cost
        if cost >= best_cost:
            return
        if not unmet:
            best, best_cost = chosen, cost
        elif not unmet & ~_union(meets[cell] for cell in rest):
            cell, *others = rest
            if unmet & meets[cell]:
                extend([*chosen, cell], cost + costs[cell], others, unmet & ~meets[cell])
            extend(chosen, cost, others, unmet)

    extend([], 0, list(meets), unmet)
    return best


def _greedy_cover(unmet: int, meets: Mapping[str, int], costs: Mapping[str, float]) -> list[str]:
    chosen = []
    while unmet:
        prices = {cell: costs[cell] / (mask & unmet).bit_count() for cell, mask in meets.items() if mask & unmet}
        chosen.append(min(prices, key=prices.__getitem__))
        unmet &= ~meets[chosen[-1]]
    return chosen
