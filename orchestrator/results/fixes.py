"""The stored fix of a finding."""

from __future__ import annotations

from orchestrator.results.base import Record


class Edit(Record):
    """Text that takes the place of a span. Lines and columns count characters from 1, after any byte order mark."""

    line: int
    column: int
    end_line: int
    end_column: int
    """Of the first character that stays."""
    text: str
    rank: int = 0
    """Orders the insertions that several fixes make at one place."""

    @property
    def order(self) -> tuple[int, int, int, int, int, str]:
        return self.line, self.column, self.end_line, self.end_column, self.rank, self.text


class Fix(Record):
    """The edits that mend one finding, or why there are none. With neither, it has yet to be tried."""

    file: str
    """Relative to the project's root, and past any symbolic link."""
    content: str = ""
    """A hash of the file as the report saw it."""
    summary: str = ""
    edits: list[Edit] = []
    """They were compiled with and without asserts. An edit that several fixes share is made once."""
    preview: str = ""
    """The edits as the hunks of a patch, for readers."""
    skipped: str = ""
    """Completes "no fix, because ..."."""

    @property
    def is_untried(self) -> bool:
        return not (self.edits or self.skipped)
