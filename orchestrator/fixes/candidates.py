"""Picks the findings of a report that may have a mechanical fix, and finds their files."""

from __future__ import annotations

from pathlib import Path

from orchestrator.diagnostics.locator import BUILD
from orchestrator.fixes.compile_errors import KINDS, has_usual_fix
from orchestrator.fixes.source import NoFixError, Source
from orchestrator.results.report import Finding


def read_source(root: Path, name: str) -> Source:
    """Reads one of the project's files. The source is named for the real file, which must lie in the project."""
    if name.startswith(f"{BUILD}/"):
        raise NoFixError("the build generates the file")
    path = (root / name).resolve()
    if not path.is_relative_to(root.resolve()):
        raise NoFixError("the file lies outside the project")
    if not path.is_file():
        raise NoFixError("the file is gone")
    return Source(path.relative_to(root.resolve()).as_posix(), path.read_bytes())


def is_candidate(finding: Finding) -> bool:
    """Tells whether a finding is of a kind that has a fix."""
    if not (finding.location and finding.location.line):
        return False
    if finding.kind not in KINDS:
        return finding.kind == "side-effect"
    return has_usual_fix(finding.title)


def line_of(finding: Finding) -> int:
    return (finding.location.line or 0) if finding.location else 0


def require_same_text(source: Source, finding: Finding) -> None:
    """Raises unless the file has the lines that the finding shows."""
    if not finding.excerpt:
        return
    for number, shown in enumerate(finding.excerpt.lines, finding.excerpt.first_line):
        span = source.line_span(number)
        # The excerpt has lost what is not UTF-8, and the end of a long line.
        if not _ascii(source.text[span.start : span.stop]).startswith(_ascii(shown)):
            raise NoFixError("the file does not have the lines that the finding shows")


def _ascii(line: str) -> bytes:
    return line.encode("ascii", "ignore").strip()
