"""Sets a run against the earlier ones: what is new, what persists, what is fixed, and which cells earn their cost.

A marked report holds all that is still open, in `findings` and `unverified`, so each run builds on the one before.
"""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from orchestrator.model import Finding, PastRun, Report, Sighting

Pairs = set[tuple[str, str]]

# A cell that this many runs have not even planned has left the matrix, and holds no finding open.
RETIRED_AFTER_RUNS = 100
EXACT_COVER_CELLS = 16
# Stands in a suggested command until the history can name the commit.
LAST_GOOD_PLACEHOLDER = "LAST_GOOD_COMMIT"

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


class _Evidence:
    """What one run can say about findings that it does not have."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.ids = {finding.id for finding in report.findings}
        self.cells = {cell.id: cell for cell in report.cells if cell.status not in ("missing", "configure-failed")}

    def can_see(self, finding: Finding, found_by_check: bool) -> bool:
        command = self.report.command
        if any(f"{finding.kind}: not checked" in note for note in self.report.notes):
            return False
        if command == "check" and self.report.narrowed:
            return False
        # `check` compiles only some files, so it speaks only for the compile errors that it found itself.
        if command in _SEEN_BY and finding.kind not in _SEEN_BY[command]:
            return command == "check" and found_by_check
        if finding.kind in _NEED_BOTH_SIDES:
            return all(cell in self.cells for cell in (*finding.failing, *finding.passing))
        return bool(self.cells)

    def clears(self, kind: str, cell_id: str, test: str) -> bool:
        cell = self.cells.get(cell_id)
        if cell is None:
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
        return _merged([*last.findings, *last.unverified])

    def last_good(self, finding: Finding, found_by_check: bool) -> Sighting | None:
        pairs = finding.pairs()
        for run in reversed(self.runs):
            if (
                finding.id not in run.ids
                and run.can_see(finding, found_by_check)
                and all(run.clears(finding.kind, cell, test) for cell, test in pairs)
            ):
                return _sighting(run.report)
        return None

    def retired_cells(self, report: Report) -> set[str]:
        recent = [report, *(run.report for run in self.runs[-RETIRED_AFTER_RUNS:])]
        older = {cell.id for run in self.runs[:-RETIRED_AFTER_RUNS] for cell in run.report.cells}
        return older - {cell.id for run in recent for cell in run.cells}


def _follow(report: Report, past: _Past) -> Report:
    before = {finding.id: finding for finding in past.open_findings()}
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

    fixed, unverified = [], []
    now, retired = _Evidence(report), past.retired_cells(report)
    for old in before.values():
        unseen = {pair for pair in old.pairs() if pair[0] not in retired}
        unseen -= {pair for heir in heirs[old.id] for pair in heir.pairs()}
        visible = now.can_see(old, old.id in past.found_by_check)
        pending = {pair for pair in unseen if not (visible and now.clears(old.kind, *pair))}
        if heirs[old.id]:
            if pending:
                unverified.append(_within(heirs[old.id][0], pending))
        elif pending or not (visible or old.failing):
            unverified.append(_within(old, pending))
        elif unseen or not old.failing:
            fixed.append(old.model_copy(update={"status": "fixed"}))
    return report.model_copy(update={"findings": findings, "fixed": fixed, "unverified": _merged(unverified)})


def _dated(finding: Finding, ancestors: list[Finding], report: Report, past: _Past) -> Finding:
    if not ancestors:
        last_good = past.last_good(finding, report.command == "check")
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


def _within(finding: Finding, pairs: Pairs) -> Finding:
    affected: dict[str, list[str]] = defaultdict(list)
    for cell, test in sorted(pairs):
        affected[cell] += [test] if test else []
    tests = sorted({test for _, test in pairs if test})
    return finding.model_copy(update={"failing": list(affected), "affected": dict(affected), "tests": tests})


def _merged(findings: Iterable[Finding]) -> list[Finding]:
    """One finding an id, with the pairs of all that have this id."""
    by_id: dict[str, Finding] = {}
    for finding in findings:
        first = by_id.get(finding.id)
        by_id[finding.id] = _within(first, first.pairs() | finding.pairs()) if first else finding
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
