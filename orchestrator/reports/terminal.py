"""The last screen of a run. It wraps its own lines, so that places and commands stay whole at any width."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from orchestrator.reports import assert_list, folding, tables, verdict, wording
from orchestrator.reports.lost_tests import LostTest, lost_tests
from orchestrator.results.model import Table
from orchestrator.results.report import Finding, Report
from orchestrator.text import clipped, count, defused, ends, one_line, printable, some

# Pieces of text, each with its style.
Line = list[tuple[str, str]]

BLOCKS_IN_FULL = 50
MOST_ROWS = 40
MOST_NAMES = 8
MOST_OUTPUT_LINES = 8
MOST_SITES_OF_A_TEST = 3
_LABEL_WIDTH = 13
_NARROWEST_COLUMN = 24
_SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
_STATUS_STYLES = {"passed": "green", "missing": "yellow"}
_VERDICT_STYLES = {"pass": "bold green", "fail": "bold red", "incomplete": "bold yellow"}


def show(report: Report, console: Console) -> None:
    _print(_report(report, _width(console)), console)


def show_findings(findings: Sequence[Finding], console: Console) -> None:
    _print(_findings(findings, _width(console)), console)


def _width(console: Console) -> int:
    return max(40, min(console.width, 140))


def _print(lines: Iterator[Line], console: Console) -> None:
    segments = []
    for line in lines:
        pieces = [(one_line(text), style) for text, style in line]
        whole = "".join(text for text, _ in pieces)
        if defused(whole) != whole:
            pieces = [(defused(whole), "")]
        for text, style in pieces:
            encodable = text.encode(console.encoding, "backslashreplace").decode(console.encoding)
            segments.append(Segment(encodable, Style.parse(style) if style else None))
        segments.append(Segment.line())
    console.print(Segments(segments), soft_wrap=True, end="")


def _report(report: Report, width: int) -> Iterator[Line]:
    yield []
    yield from _grid(report, width)
    yield from _wrapped(("", ""), wording.cells_left_out(report, MOST_NAMES), width, "yellow")
    if sharing := wording.sharing(report):
        yield [(sharing, "dim")]
    if summary := assert_list.summary(report):
        yield [(summary, "")]
    yield from _findings(report.findings, width)
    if offer := wording.fix_offer(report):
        yield []
        yield [(f"{offer}: ", ""), (report.fix_command, "green")]
    yield from _brief_list("Fixed", report.fixed, width)
    yield from _brief_list("Still open: not seen, but not shown to be fixed", wording.still_open(report), width)
    for section in tables.audit_sections(report):
        yield from _heading(section.title)
        for table in section.tables:
            yield from _table(table, width)
        yield from _wrapped(("  ", ""), section.legend, width, "dim")
    lists = {
        "Notes": wording.notes(report),
        "Not checked": wording.gaps(report),
        "Why there is no verdict": wording.problems(report),
    }
    for heading, items in lists.items():
        if items:
            yield from _heading(heading)
        for item in items:
            yield from _wrapped(("  - ", ""), item, width)
    if report.make_missing:
        yield [("  To make the missing results: ", ""), (report.make_missing, "green")]
    yield []
    yield [(verdict.line(report), _VERDICT_STYLES[report.verdict])]


def _heading(text: str) -> Iterator[Line]:
    yield []
    yield [(text, "bold underline")]


def _grid(report: Report, width: int) -> Iterator[Line]:
    rows = [
        [
            (cell.id, "bold"),
            (wording.status(cell), _STATUS_STYLES.get(cell.status, "red")),
            (wording.test_counts(cell), ""),
            (cell.compiled.optimization, "dim"),
            (wording.asserts(cell), "dim"),
            (wording.duration(cell.seconds), "dim"),
        ]
        for cell in report.cells
    ]
    lines = _aligned(rows)
    if all(sum(cell_len(text) for text, _ in line) <= width for line in lines):
        yield from lines
        return
    # Too narrow for one line per cell: how it was compiled goes under the outcome.
    indent = min(max(len(cell.id) for cell in report.cells) + 2, max(2, width - 44))
    for cell, outcome in zip(report.cells, _aligned([[*row[:2], row[5], row[2]] for row in rows]), strict=True):
        yield outcome
        if compiled := wording.compiled(cell):
            yield [(" " * indent, ""), (compiled, "dim")]


def _aligned(rows: list[Line]) -> list[Line]:
    """Pads the pieces into columns, and leaves out columns that are empty."""
    widths: dict[int, int] = {}
    for row in rows:
        for index, (text, _) in enumerate(row):
            widths[index] = max(widths.get(index, 0), cell_len(one_line(text)))
    lines = []
    for row in rows:
        line, gap = [], 0
        for index, (text, style) in enumerate(row):
            if text:
                line += [(" " * gap, ""), (text, style)]
                gap = -cell_len(one_line(text))
            gap += widths[index] + 2 if widths[index] else 0
        lines.append(line)
    return lines


def _findings(findings: Sequence[Finding], width: int) -> Iterator[Line]:
    # Each test's entry stands where its first side effect stood.
    tests = {test.block.lead.id: test for test in lost_tests(findings)}
    possible = [each for each in findings if each.kind == "possible-side-effect" and each.severity == "note"]
    apart = {each.id for each in possible} | {each.id for test in tests.values() for each in test.findings}
    hidden = apart - tests.keys()
    shown = [tests[each.id].block.lead if each.id in tests else each for each in findings if each.id not in hidden]
    yield from _blocks(shown, tests, width)
    yield from _possible_side_effects(possible)


def _blocks(shown: Sequence[Finding], tests: Mapping[str, LostTest], width: int) -> Iterator[Line]:
    for heading, blocks in folding.groups(shown):
        yield from _heading(heading)
        for block in blocks[:BLOCKS_IN_FULL]:
            yield []
            yield from _lost_test(tests[block.lead.id], width) if block.lead.id in tests else _block(block, width)
        rest = [finding for block in blocks[BLOCKS_IN_FULL:] for finding in block.findings]
        yield from _brief_list(count(len(rest), "more finding"), rest, width)


def _possible_side_effects(findings: Sequence[Finding]) -> Iterator[Line]:
    if findings:
        yield from _heading("Possible side effects: these asserts hand something writable to code that cannot be seen")
    for finding in findings[:MOST_ROWS]:
        text = clipped(wording.source_line(finding) or finding.title, 120)
        known = ("  known", "bold magenta") if finding.known else ("", "")
        yield [
            (f"  {finding.id}", "dim"),
            (f"  {finding.location}", "cyan"),
            (f"  {text}", ""),
            known,
            _new_mark(finding),
        ]
    yield from _left_out(len(findings), "finding")


def _lost_test(test: LostTest, width: int) -> Iterator[Line]:
    finding, sites = test.block.lead, test.block.sites
    yield from _head(test.block, width)
    for site in sites[:MOST_SITES_OF_A_TEST]:
        yield from _site(site, named=True)
    if rest := [str(site.location.line) for site in sites[MOST_SITES_OF_A_TEST:] if site.location]:
        yield from _wrapped(_label("also lines"), some(rest, MOST_ROWS), width)
    if note := test.vacuous:
        yield [_label("includes"), (f"{wording.label(note)} {note.kind}  {note.id}", "dim"), _new_mark(note)]
    yield from _facts(finding, width)
    yield from _advice(finding, width)


def _head(block: folding.Block, width: int) -> Iterator[Line]:
    finding = block.lead
    yield [
        (wording.label(finding), "bold magenta" if finding.known else _SEVERITY_STYLES[finding.severity]),
        (f"  {finding.kind}", "bold"),
        (f"  {count(len(block.sites), 'site')}", "") if block.sites else (f"  {finding.id}", "dim"),
        _new_mark(finding),
    ]
    yield from _wrapped(("  ", ""), clipped(finding.title, 1000), width, "bold")


def _facts(finding: Finding, width: int) -> Iterator[Line]:
    for name, value in wording.facts(finding, MOST_NAMES):
        yield from _wrapped(_label(name), value, width, "bold" if name == "when" else "")


def _block(block: folding.Block, width: int) -> Iterator[Line]:
    finding = block.lead
    yield from _head(block, width)
    for site in block.findings[:MOST_ROWS]:
        yield from _site(site, named=bool(block.sites))
    yield from _left_out(len(block.sites), "site")
    yield from _facts(finding, width)
    for index, detail in enumerate(finding.details[:MOST_ROWS]):
        yield from _wrapped(_label("" if index else "details"), clipped(detail, 2000), width)
    yield from _left_out(len(finding.details), "line")
    if not (block.sites or wording.source_line(finding)):
        yield from _first_output(finding, width)
    for table in finding.tables:
        yield from _table(table, width)
    yield from _advice(finding, width)


def _advice(finding: Finding, width: int) -> Iterator[Line]:
    if finding.remedy:
        yield from _wrapped(_label("remedy"), finding.remedy, width)
    for name, command in wording.commands(finding):
        yield [_label(name), (command, "green")]
    yield from _wrapped(_label(""), wording.fill_in(finding), width, "dim")


def _new_mark(finding: Finding) -> tuple[str, str]:
    return ("  NEW", "bold yellow") if wording.is_new(finding) else ("", "")


def _site(finding: Finding, named: bool) -> Iterator[Line]:
    if finding.location:
        yield [("  ", ""), (str(finding.location), "cyan"), (f"  {finding.id}" if named else "", "dim")]
        if source := wording.source_line(finding):
            yield [("    | ", "dim"), (clipped(source, 200), "")]
        elif named:
            yield [("    ", ""), (clipped(finding.title, 200), "")]


def _first_output(finding: Finding, width: int) -> Iterator[Line]:
    for output in wording.outputs(finding)[:1]:
        yield from _wrapped(_label("output"), wording.whose(output).removeprefix("Output").strip(), width, "dim")
        yield from _output(output.text)
        yield from _wrapped(_label(""), wording.rest_of_output(finding, 1), width, "dim")


def _output(output: str) -> Iterator[Line]:
    lines = [line for line in printable(ends(output, 4000)).split("\n") if line.strip()]
    if len(lines) > MOST_OUTPUT_LINES:
        half = MOST_OUTPUT_LINES // 2
        lines = [*lines[:half], "...", *lines[-half:]]
    for line in lines:
        yield [_label(""), ("| ", "dim"), (clipped(line, 300), "")]


def _label(name: str) -> tuple[str, str]:
    return f"  {name}".ljust(_LABEL_WIDTH), "dim"


def _wrapped(first: tuple[str, str], text: str, width: int, style: str = "") -> Iterator[Line]:
    indent = len(first[0])
    for paragraph in printable(text).split("\n"):
        for line in textwrap.wrap(paragraph, width - indent, break_long_words=False, break_on_hyphens=False):
            yield [first, (line, style)]
            first = (" " * indent, "")


def _table(table: Table, width: int) -> Iterator[Line]:
    shown = tables.rows_to_show(table, MOST_ROWS)
    rows = [[(column, "dim") for column in table.columns]]
    rows += [[(value, "yellow" if marked else "") for value in row] for row, marked in shown]
    yield from _wrapped(("  ", ""), table.title, width, "bold")
    for line, marked in zip(_aligned(rows), [False, *(marked for _, marked in shown)], strict=True):
        yield from _table_row([("  * ", "yellow") if marked else ("    ", ""), *line], width)
    yield from _left_out(len(table.rows), "row")


def _table_row(line: Line, width: int) -> Iterator[Line]:
    """Wraps the last column, where that leaves it room enough to be read."""
    *start, (last, style) = line
    indent = sum(cell_len(one_line(text)) for text, _ in start)
    if indent + cell_len(last) <= width or width - indent < _NARROWEST_COLUMN:
        yield line
        return
    for index, (margin, piece) in enumerate(_wrapped((" " * indent, ""), last, width, style)):
        yield [margin, piece] if index else [*start, piece]


def _brief_list(heading: str, findings: Sequence[Finding], width: int) -> Iterator[Line]:
    if findings:
        yield from _heading(heading)
    for finding in findings[:MOST_ROWS]:
        place = f"  {finding.location}" if finding.location else ""
        yield [(f"  {finding.id}", "dim"), (f"  {finding.kind}", "bold"), (place, "cyan"), _new_mark(finding)]
        yield from _wrapped(("    ", ""), clipped(finding.title, 200), width)
    yield from _left_out(len(findings), "finding")


def _left_out(total: int, noun: str) -> Iterator[Line]:
    if total > MOST_ROWS:
        yield [(f"  {wording.left_out(total - MOST_ROWS, noun)}", "dim")]
