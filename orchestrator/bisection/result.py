"""What a bisection found: the fields of bisect.json, and how they are put to the user."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from orchestrator.results.model import FORMAT
from orchestrator.text import count, some

FILE_NAME = "bisect.json"
_MOST_SHOWN = 20


@dataclass(frozen=True)
class Line:
    """A source line that decides whether the test fails."""

    file: str
    line: int
    text: str


@dataclass(frozen=True)
class Commit:
    """A commit's hash and the first line of its message."""

    commit: str
    subject: str

    def __str__(self) -> str:
        return f"{self.commit[:12]} {self.subject}"


@dataclass
class BisectResult:
    """What one bisection found. It is filled in as the work goes on, so it holds wherever the work stops."""

    finding: str
    tests: list[str] = field(default_factory=list)
    failing: str | None = None
    passing: str | None = None
    commit: str | None = None
    subject: str | None = None
    candidates: list[Commit] = field(default_factory=list)
    file: str | None = None
    line: int | None = None
    flag: str | None = None
    files: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    undecided: str | None = None
    builds: int = 0

    def fields(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value not in (None, [])}

    def __str__(self) -> str:
        return "\n".join(self._wording())

    def _wording(self) -> Iterator[str]:
        what = f"{self.finding} ({some(self.tests, 3)})" if self.tests else self.finding
        if self.undecided:
            yield f"no culprit for {what}: {self.undecided}"
        elif self.commit:
            yield f"{what} came in with this commit, found in {self.failing} with {count(self.builds, 'build')}:"
            yield f"  {self.commit} {self.subject}"
        else:
            yield f"{what} passes in {self.passing} and fails in {self.failing}. After {count(self.builds, 'build')}:"
            for label, values in (("file", self.files), ("flag", self.flags)):
                if values:
                    together = " (only together)" if len(values) > 1 else ""
                    yield f"  {label}  {some(values, _MOST_SHOWN)}{together}"
            yield from (f"  line  {line.file}:{line.line}: {line.text}" for line in self.lines)
        if self.candidates:
            yield f"It came in with one of {count(len(self.candidates), 'commit')}:"
            yield "  " + some([str(commit) for commit in self.candidates], _MOST_SHOWN, "\n  ")
        yield from self.notes


def as_data(results: BisectResult | Sequence[BisectResult]) -> dict[str, Any]:
    fields = results.fields() if isinstance(results, BisectResult) else {"answers": [each.fields() for each in results]}
    return {"format": FORMAT, **fields}
