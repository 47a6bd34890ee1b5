"""The phrases that all reports share, so that they say the same thing in the same words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.results.model import CellSummary, Finding, Gap, PastRun, Report, Settings, Sighting
from orchestrator.text import clipped, count, some

_OUTCOME_ORDER = ("passed", "failed", "crashed", "timeout", "flaky", "not-built", "not-run", "skipped")
_VERDICTS = {"pass": "PASS", "fail": "FAIL", "incomplete": "NO VERDICT"}


class Fact(NamedTuple):
    """One labelled line about a finding."""

    name: str
    value: str


def left_out(number: int, noun: str = "") -> str:
    """The line that ends a list which was cut short."""
    more = count(number, f"more {noun}") if noun else f"{number:,} more"
    return f"... and {more} in report.json"


def is_difference(finding: Finding) -> bool:
    return finding.kind != "fails-everywhere"


def label(finding: Finding) -> str:
    return f"known {finding.severity}" if tone(finding) == "known" else tone(finding)


def tone(finding: Finding) -> str:
    """The one word that decides how loudly it is shown."""
    if finding.status == "fixed":
        return "fixed"
    return "known" if finding.known else finding.severity


def gist(finding: Finding) -> str:
    tests = count(len(finding.tests), "test") if finding.tests else ""
    cause = f"when {condition(finding.when)}" if finding.when else when(finding)
    return " · ".join(filter(None, (finding.kind, str(finding.location or ""), cause, tests)))


def headline(report: Report) -> str:
    """Whether there is parity."""
    if report.verdict == "incomplete":
        return "No verdict"
    return _failure_headline(report) if report.verdict == "fail" else _pass_headline(report)


def _failure_headline(report: Report) -> str:
    errors = [finding for finding in report.findings if finding.prevents_pass]
    if len(report.cells) < 2:
        return f"Failed: {count(len(errors), 'error')}"
    if errors and not any(map(is_difference, errors)):
        return "The cells agree, but tests fail in all of them"
    return f"No parity: {count(len(errors), 'error')}"


def _pass_headline(report: Report) -> str:
    serious = [finding for finding in report.findings if finding.severity != "note"]
    known = sum(finding.known for finding in serious)
    caveats = [count(n, noun) for n, noun in ((known, "known finding"), (len(serious) - known, "warning")) if n]
    if report.gaps:
        caveats.append(count(len(report.gaps), "gap"))
    if caveats:
        return f"Passed, with {' and '.join(caveats)}"
    return f"Parity across {len(report.cells):,} cells" if len(report.cells) > 1 else "Passed"


def verdict(report: Report) -> str:
    fresh = Counter(finding.severity for finding in report.findings if not finding.known)
    parts = [count(fresh[severity], severity) for severity in ("error", "warning", "note") if fresh[severity]]
    if known := sum(finding.known for finding in report.findings):
        parts.append(count(known, "known finding"))
    line = f"{_VERDICTS[report.verdict]}: {', '.join(parts) or 'no findings'} in {count(len(report.cells), 'cell')}"
    if missing := sum(cell.status == "missing" for cell in report.cells):
        line += f", {missing:,} of them missing"
    if shortfall := _shortfall(report):
        line += f", but {shortfall}"
    if len(report.history) > 1:
        line += f" ({len(new_findings(report)):,} new, {len(report.fixed):,} fixed)"
    return line


def _shortfall(report: Report) -> str:
    """The gaps, as the verdict line counts them."""
    gaps, parts = list(report.gaps), []
    stated = [gap for gap in gaps if gap.check == "tests" and not gap.blocks and not gap.is_limited]
    if stated and not any(cell.tests for cell in report.cells):
        parts.append("no test ran")
        gaps.remove(stated[0])
    labels = Counter(map(gap_label, gaps))
    if labels:
        verb = "is" if len(gaps) == 1 else "are"
        parts.append(f"there {verb} {' and '.join(count(number, label) for label, number in labels.items())}")
    return " and ".join(parts)


def gap_label(gap: Gap) -> str:
    if gap.known:
        return "known gap"
    return "blocking gap" if gap.blocks else "gap"


def gap_text(gap: Gap, report: Report) -> str:
    """A gap in whole sentences, with its cells unless it has all of them."""
    where = f" in {some(gap.cells, 6)}" if len(gap.cells) < len(report.cells) else ""
    reason = clipped(gap.reason, 1000).rstrip(".")
    ending = f"Known: {'; '.join(gap.reasons)}" if gap.known else gap.remedy
    return f"{gap_label(gap).capitalize()} ({gap.check}){where}: {reason}. {ending}".strip()


def gaps(report: Report) -> list[str]:
    return [gap_text(gap, report) for gap in report.gaps]


def _apart_from_gaps(lines: Sequence[str], report: Report) -> list[str]:
    """report.json repeats each gap among the notes and the problems, for older readers."""
    repeated = set(map(str, report.gaps))
    return [line for line in lines if line not in repeated]


def problems(report: Report) -> list[str]:
    """Why there is no verdict."""
    if report.verdict != "incomplete":
        return []
    blocking = sum(gap.prevents_pass for gap in report.gaps)
    return _apart_from_gaps(report.problems, report) or [f"{count(blocking, 'gap')} could hide an error."]


def new_findings(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.status == "new"]


def news(report: Report) -> str:
    if len(report.history) < 2:
        return "Worst first" if not report.history else "The first run on record"
    new = len(new_findings(report))
    changes = [f"{new:,} new" if new else "nothing new"]
    if report.fixed:
        changes.append(f"{len(report.fixed):,} fixed")
    day = report.history[-2].date[:10]
    return f"Since {day if day and day != report.date[:10] else 'the last run'}: {', '.join(changes)}"


def origin(report: Report) -> str:
    time = f"{report.date[:16].replace('T', ' ')} UTC" if report.date else ""
    return " · ".join(filter(None, (time, (report.commit or "")[:10])))


def past_run(run: PastRun) -> str:
    counts = f"{count(run.errors, 'error')}, {count(run.warnings, 'warning')}, {run.known:,} known"
    return f"{sighting(Sighting(date=run.date, commit=run.commit))}  {_VERDICTS[run.verdict]}: {counts}"


def still_open(report: Report) -> list[Finding]:
    """Earlier findings that this run neither has nor shows to be fixed."""
    present = {finding.id for finding in report.findings}
    return [finding for finding in report.unverified if finding.id not in present]


def notes(report: Report) -> list[str]:
    narrowing = [f"This run was narrowed to: {report.narrowed}"] if report.narrowed else []
    return [*narrowing, *_apart_from_gaps(report.notes, report)]


def condition(selectors: Sequence[Settings]) -> str:
    terms = [" and ".join(f"{name}={value}" for name, value in each.items()) or "always" for each in selectors]
    return " or ".join(f"({term})" if " and " in term and len(terms) > 1 else term for term in terms)


def when(finding: Finding) -> str:
    if finding.when:
        return condition(finding.when)
    return "no cell passes" if len(finding.failing) > 1 and not finding.passing else ""


def sighting(seen: Sighting) -> str:
    return " at ".join(filter(None, (seen.date[:10], (seen.commit or "")[:10])))


def facts(finding: Finding, most: int) -> list[Fact]:
    """What there is to say about a finding, as labelled lines, with lists cut to `most` items."""
    flags = [
        f"{some(side, most, ' ')} where it {verb}"
        for side, verb in ((finding.flags.failing, "fails"), (finding.flags.passing, "passes"))
        if side
    ]
    lines = [
        ("when", when(finding)),
        ("also fits", some([condition(other) for other in finding.also_fits], 4, "; ")),
        ("cells", some(finding.failing, most)),
        ("flags", "; ".join(flags)),
        ("tests", some(finding.tests, most)),
        *(("known", reason) for reason in finding.reasons),
        ("since", sighting(finding.first_seen) if finding.first_seen and finding.status != "new" else ""),
        ("last good", sighting(finding.last_good) if finding.last_good else ""),
        ("blame", finding.introduced_by or ""),
    ]
    return [Fact(name, value) for name, value in lines if value]


def advice(finding: Finding, most: int) -> list[Fact]:
    details = some(finding.details, most, "\n")
    return [Fact(name, value) for name, value in (("details", details), ("remedy", finding.remedy)) if value]


def commands(finding: Finding) -> list[Fact]:
    first = [Fact("reproduce", finding.reproduce)] if finding.reproduce else []
    return [*first, *(Fact("next", step) for step in finding.next_steps)]


def description(finding: Finding) -> str:
    """A finding as plain text, for formats that have only a message."""
    lines = [finding.title, *(f"{name}: {value}" for name, value in facts(finding, 10) + advice(finding, 10))]
    return "\n".join([*(clipped(line, 1000) for line in lines), *(": ".join(each) for each in commands(finding))])


def source_line(finding: Finding) -> str:
    if not (finding.excerpt and finding.location and finding.location.line):
        return ""
    index = finding.location.line - finding.excerpt.first_line
    return finding.excerpt.lines[index].strip() if 0 <= index < len(finding.excerpt.lines) else ""


def status(cell: CellSummary) -> str:
    return cell.status.replace("-", " ")


def asserts(cell: CellSummary) -> str:
    live, files = cell.compiled.asserts_live, cell.compiled.files
    if live is None or not files:
        return f"asserts {cell.settings['asserts']}" if "asserts" in cell.settings else ""
    return f"asserts live in {live:,} of {count(files, 'file')}"


def compiled(cell: CellSummary) -> str:
    return ", ".join(filter(None, (cell.compiled.optimization, asserts(cell))))


def test_counts(cell: CellSummary) -> str:
    counts: Counter[str] = Counter(cell.tests.values())
    return ", ".join(f"{counts[name]:,} {name.replace('-', ' ')}" for name in _OUTCOME_ORDER if counts[name])


def duration(seconds: float) -> str:
    if seconds <= 0:
        return ""
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def sharing(report: Report) -> str:
    total = sum(cell.compiled.compilations for cell in report.cells)
    shared = sum(cell.compiled.shared for cell in report.cells)
    return f"{shared:,} of {count(total, 'compilation')} shared through the compiler cache." if total else ""
