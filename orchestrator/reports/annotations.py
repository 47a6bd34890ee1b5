"""GitHub workflow commands that pin each finding to its line."""

from __future__ import annotations

from pathlib import PurePosixPath

from orchestrator.reports import wording
from orchestrator.results.model import Gap
from orchestrator.results.report import Finding, Report
from orchestrator.text import clipped, count, for_log, printable

# GitHub drops, without a word, what a step prints beyond these.
MOST_PER_LEVEL = 10
LONGEST_MESSAGE = 4000


def render(report: Report) -> str:
    levels: dict[str, list[Finding]] = {"error": [], "warning": [], "notice": []}
    for finding in sorted(report.findings, key=lambda finding: finding.status != "new"):
        levels["notice" if finding.known or finding.severity == "note" else finding.severity].append(finding)
    lines = []
    for level, findings in levels.items():
        room = MOST_PER_LEVEL
        if level == "error" and report.verdict == "incomplete":
            lines.append(_command(level, {"title": "buildparity: no verdict"}, "\n".join(wording.problems(report))))
            room -= 1
        if gaps := [wording.gap_text(gap, report) for gap in report.gaps if _gap_level(gap) == level]:
            lines.append(_command(level, {"title": "buildparity: not checked"}, "\n".join(gaps)))
            room -= 1
        shown = findings if len(findings) <= room else findings[: room - 1]
        lines += [_command(level, _properties(finding, report.root), wording.description(finding)) for finding in shown]
        if rest := len(findings) - len(shown):
            lines.append(_command(level, {"title": "buildparity"}, f"{count(rest, 'more finding')}: see the summary."))
    return "".join(f"{line}\n" for line in lines)


def _gap_level(gap: Gap) -> str:
    return "error" if gap.prevents_pass else "notice"


def _properties(finding: Finding, root: str) -> dict[str, str]:
    properties = {}
    if (location := finding.location and finding.location.below(root)) and _in_checkout(location.file):
        properties["file"] = location.file
        if location.line:
            properties["line"] = str(location.line)
    known = "known " if finding.known else ""
    return {**properties, "title": f"buildparity: {known}{finding.kind} {finding.id}"}


def _in_checkout(file: str) -> bool:
    return not file.startswith(("/", "{build}/")) and ".." not in PurePosixPath(file).parts


def _command(level: str, properties: dict[str, str], message: str) -> str:
    fields = (f"{name}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}" for name, value in properties.items())
    text = for_log(message)
    return f"::{level} {','.join(fields)}::{_escaped(clipped(text, LONGEST_MESSAGE))}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")
