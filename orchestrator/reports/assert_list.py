"""What the reports say of the list of asserts."""

from __future__ import annotations

from orchestrator.reports import wording
from orchestrator.results.asserts import AssertCounts
from orchestrator.results.report import PastRun, Report, Sighting
from orchestrator.text import count


def _totals(counts: AssertCounts) -> dict[str, str]:
    """Returns the counts, by the choice in the page's menu that lists them."""
    parts = {"live": f"{counts.live:,} live"}
    if counts.reached is not None:
        parts["reached"] = f"{counts.reached:,} reached"
    if counts.change_state:
        parts["changing"] = f"{counts.change_state:,} {'changes' if counts.change_state == 1 else 'change'} state"
    return parts


def _changes(then: AssertCounts, now: AssertCounts) -> str:
    pairs = {
        "listed": (then.total, now.total),
        "live": (then.live, now.live),
        "reached": (then.reached, now.reached),
        "changing state": (then.change_state, now.change_state),
    }
    known = {name: new - old for name, (old, new) in pairs.items() if old is not None and new is not None}
    return ", ".join(f"{difference:+,} {name}" for name, difference in known.items() if difference)


def is_of_some_cells(report: Report) -> bool:
    """Returns whether cells are lacking, so that an assert which is live in none here may be live in another."""
    return bool(report.extent.left_out) or any(cell.status == "missing" for cell in report.cells)


def _ending(report: Report, counts: AssertCounts) -> str:
    if is_of_some_cells(report):
        return ", in the cells that ran"
    earlier = [run.asserts for run in report.history[:-1] if run.asserts]
    changes = _changes(earlier[-1], counts) if earlier and not report.asserts_partial else ""
    return f" ({changes} since the last run)" if changes else ""


def summary_parts(report: Report) -> list[tuple[str, str]]:
    """Lists the pieces of `summary`. Each count has the choice in the page's menu that lists it."""
    counts = AssertCounts.of(report.asserts)
    parts = [(count(counts.total, "assert"), "all")]
    separator = " within reach of the change: " if report.asserts_partial else ": "
    for choice, words in _totals(counts).items():
        parts += [(separator, ""), (words, choice)]
        separator = ", "
    return [*parts, (_ending(report, counts), "")]


def summary(report: Report) -> str:
    """Returns the one line, such as "212 asserts: 198 live, 141 reached, 2 change state".

    Empty where there are none.
    """
    return "".join(words for words, _ in summary_parts(report)) if report.asserts else ""


def why_an_assert_is_absent(report: Report, not_on_the_page: int) -> str:
    """Returns the explanation to show where a search finds no assert."""
    if not_on_the_page:
        return f"It may be among the {count(not_on_the_page, 'assert')} that only report.json has room for."
    if report.asserts_partial:
        return "This run lists only the asserts within reach of the change."
    return "The list has the project's own asserts, and not those of its dependencies."


def reach_advice(report: Report) -> str:
    """Returns advice for a run that could have measured reach, and was not asked to."""
    is_wanted = any(cell.scope and "unreached-assert" in cell.scope.audits for cell in report.cells)
    is_wanted |= any(row.reached is not None for row in report.asserts)
    has_tests = report.narrowed is None and any(cell.tests for cell in report.cells)
    if is_wanted or not has_tests or not any(row.live for row in report.asserts):
        return ""
    return "An assert that no test evaluates shows nothing. `audits: {reach: on}` finds those, for one more build."


def past_run(run: PastRun) -> str:
    numbers = f"{count(run.asserts.total, 'assert')}: {', '.join(_totals(run.asserts).values())}" if run.asserts else ""
    return f"{wording.sighting(Sighting(date=run.date, commit=run.commit))}  {numbers}"
