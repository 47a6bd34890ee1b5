"""junit.xml: one test case for each finding, cell and gap. It fails exactly when the run does."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from orchestrator.reports import verdict, wording
from orchestrator.results.model import Gap
from orchestrator.results.report import CellSummary, Finding, Report
from orchestrator.text import clipped, ends, one_line, printable

LONGEST_OUTPUT = 4000


def render(report: Report) -> str:
    blamed = {cell for finding in report.findings if finding.prevents_pass for cell in finding.failing}
    suites = {
        "findings": [_finding(finding) for finding in report.findings],
        "cells": [_cell(cell, cell.id in blamed) for cell in report.cells],
        "gaps": [_gap(gap, report) for gap in report.gaps],
        "verdict": [_problems(report)] if report.verdict == "incomplete" else [],
    }
    root = Element("testsuites", _totals([case for cases in suites.values() for case in cases]), name="buildparity")
    for name, cases in suites.items():
        if cases:
            suite = SubElement(root, "testsuite", _totals(cases), name=f"buildparity.{name}")
            if name == "cells":
                SubElement(
                    SubElement(suite, "properties"), "property", name="verdict", value=one_line(verdict.line(report))
                )
            suite.extend(cases)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _totals(cases: list[Element]) -> dict[str, str]:
    tags = [child.tag for case in cases for child in case]
    counts = {"failures": tags.count("failure"), "errors": tags.count("error"), "skipped": tags.count("skipped")}
    return {name: str(number) for name, number in {"tests": len(cases), **counts}.items()}


def _finding(finding: Finding) -> Element:
    title = one_line(clipped(finding.title, 300))
    case = Element("testcase", classname=f"buildparity.{finding.kind}", name=f"{title} [{finding.id}]")
    if finding.location:
        case.set("file", one_line(finding.location.file))
        if finding.location.line:
            case.set("line", str(finding.location.line))
    parts = (str(finding.location or ""), wording.description(finding), ends(finding.output, LONGEST_OUTPUT))
    body = printable("\n".join(filter(None, parts)))
    if finding.prevents_pass:
        SubElement(case, "failure", type=finding.kind, message=title).text = body
    else:
        SubElement(case, "skipped", message=one_line("; ".join([wording.label(finding), *finding.reasons])))
        SubElement(case, "system-out").text = body
    return case


def _cell(cell: CellSummary, blamed: bool) -> Element:
    case = Element("testcase", classname="buildparity.cell", name=one_line(cell.id), time=f"{cell.seconds:.3f}")
    summary = ": ".join(filter(None, (wording.status(cell), wording.test_counts(cell))))
    if cell.status == "missing":
        SubElement(case, "error", message="This cell has no result.")
    elif cell.status != "passed":
        SubElement(case, "failure" if blamed else "skipped", message=summary)
    SubElement(case, "system-out").text = summary
    return case


def _gap(gap: Gap, report: Report) -> Element:
    case = Element("testcase", classname=f"buildparity.gap.{gap.check}", name=one_line(clipped(gap.reason, 300)))
    SubElement(case, "error" if gap.prevents_pass else "skipped", message=one_line(wording.gap_text(gap, report)))
    return case


def _problems(report: Report) -> Element:
    case = Element("testcase", classname="buildparity", name="verdict")
    SubElement(case, "error", message="No verdict").text = printable("\n".join(wording.problems(report)))
    return case
