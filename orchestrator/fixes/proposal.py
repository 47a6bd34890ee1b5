"""A fix that has not been compiled yet, and what it is made from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from orchestrator.fixes.macro_calls import Expanded, Language
from orchestrator.fixes.source import Source
from orchestrator.results.fixes import Edit


class Proposal(NamedTuple):
    """The edits for one finding."""

    summary: str
    edits: Sequence[Edit]
    moved: Sequence[slice] = ()
    """The text that it takes out of an assert."""


@dataclass(frozen=True)
class Subject:
    """A file that has findings, with what the report and the compilers know of it."""

    source: Source
    asserts: Mapping[int, str]
    """The condition of each assert, by its line."""
    seen: Sequence[Expanded]
    """The file as each of its compilations has it."""
    flags: Sequence[str]
    """Those of all these compilations."""

    @property
    def language(self) -> Language:
        return Language.of(self.seen, self.flags)
