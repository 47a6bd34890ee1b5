"""What the reports say of the list of asserts."""

from __future__ import annotations

from orchestrator.reports import wording
from orchestrator.results.asserts import AssertCounts
from orchestrator.results.model import PastRun, Report, Sighting
from orchestrator.text import count


def totals(counts: AssertCounts) -> str:
    parts = [f"{counts.live:,} live"]
    if counts.reached is not None:
        parts.append(f"{counts.reached:,} reached")
    if counts.change_state:
        parts.append(f"{counts.change_state:,} {'changes' if counts.change_state == 1 else 'change'} state")
    return ", ".join(parts)


def _changes(then: AssertCounts, now: AssertCounts) -> str:
    pairs = {
        "listed": (then.total, now.total),
        "live": (then.live, now.live),
        "reached": (then.reached, now.reached),
        "changing state": (then.change_state, now.change_state),
    }
    known = {name: new - old for name, (old, new) in pairs.items() if old is not None and new is not None}
    return ", ".join(f"{difference:+,} {name}" for name, difference in known.items() if difference)


def summary(report: Report) -> str:
    """The one line, such as "212 asserts: 198 live, 141 reached, 2 change state". Empty where there are none."""
    if not report.asserts:
        return ""
    counts = AssertCounts.of(report.asserts)
    if report.asserts_partial:
        return f"{count(counts.total, 'assert')} within reach of the change: {totals(counts)}"
    line = f"{count(counts.total, 'assert')}: {totals(counts)}"
    earlier = [run.asserts for run in report.history[:-1] if run.asserts]
    if earlier and (changes := _changes(earlier[-1], counts)):
        line += f" ({changes} since the last run)"
    return line


def reach_advice(report: Report) -> str:
    """For a run that could have measured reach, and was not asked to."""
    is_wanted = any(cell.scope and "unreached-assert" in cell.scope.audits for cell in report.cells)
    is_wanted |= any(row.reached is not None for row in report.asserts)
    has_tests = report.narrowed is None and any(cell.tests for cell in report.cells)
    if is_wanted or not has_tests or not any(row.live for row in report.asserts):
        return ""
    return "An assert that no test evaluates shows nothing. `audits: {reach: on}` finds those, for one more build."


def past_run(run: PastRun) -> str:
    numbers = f"{count(run.asserts.total, 'assert')}: {totals(run.asserts)}" if run.asserts else ""
    return f"{wording.sighting(Sighting(date=run.date, commit=run.commit))}  {numbers}"
