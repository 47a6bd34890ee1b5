"""What one cell's result holds of its compilers' warnings."""

from __future__ import annotations

from orchestrator.audits.warnings.options import fault_of
from orchestrator.results.model import Excerpt, Record

KIND = "compiler-warning"
Identity = tuple[str, int, str, int]


class OwnWarning(Record):
    """A warning at a line of the project's own."""

    file: str
    line: int
    option: str
    column: int = 0
    """Only for an unused name, as one line often declares several."""
    sources: list[str] = []
    """Some of the files whose compilation gave it."""
    needs: list[str] | None = None
    """Fewer warning options than its group has, under which the compiler gives it too."""
    anchor: str = ""
    """Names the line by its function and its text."""
    message: str = ""
    output: str = ""
    excerpt: Excerpt | None = None
    """These four are left out where a cell has too many warnings."""

    @property
    def identity(self) -> Identity:
        """What is equal for the same warning in two compilations. Its words may change with the optimization level."""
        return self.file, self.line, self.option, self.column

    @property
    def fault(self) -> Identity:
        """What is equal for all warnings of one fault, whose option may change with that level too."""
        return self.file, self.line, fault_of(self.option), self.column


class Group(Record):
    """The compilations of a cell that have one compiler and the same warning options, and that succeeded."""

    family: str
    release: str
    """The compiler's version and target. Unlike its path, they are the same on all machines."""
    options: list[str]
    sources: list[str]
    warnings: list[OwnWarning]


class Facts(Record):
    """All groups of a cell."""

    groups: list[Group]
    read: list[str]
    """The project's own files that the cell's compilations read."""
