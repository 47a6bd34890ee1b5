"""What a test printed or a suite wrote, as a cell's result keeps it for `compare`."""

from __future__ import annotations

import re

from orchestrator.results.base import Record

VARIES = "<*>"
"""Stands for a word or a line that is left out of the comparison."""
LINES_VARY = "<lines that vary>"
"""Stands for any number of lines."""
ORDER_VARIES = "<the order of the lines varies, so they are sorted>"

_WORDS = re.compile(r"(<\*>|[-+]?\d[\w.]*(?:(?<=[eE])[-+]\d+)?|\w+)")


def words(line: str) -> list[str]:
    """Lists the words and numbers of a line at the odd indexes, and the text around them at the even ones."""
    return _WORDS.split(line)


class Produced(Record):
    """One text that must be the same in all cells. What varies from run to run has been taken out."""

    name: str
    """That of the test, or the path of the file behind that of its suite."""
    suite: str
    is_file: bool = False
    digest: str
    shape: str = ""
    """A digest that leaves out the numbers too. Empty where `text` is whole."""
    text: str = ""
    """As much of its start as the result has room for."""
    varies: bool = False
    """Two runs of the cell differed."""
    tolerance: float = 0
    failures: str = ""
    """For a file: a digest of the suite's failed tests, if it has any. They may have left the file unfinished."""

    @property
    def is_whole(self) -> bool:
        return not self.shape
