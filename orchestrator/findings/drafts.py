"""A finding as its author states it, before it gets its id, its `when` and its place in the report."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from orchestrator.kinds import Severity
from orchestrator.results.asserts import AssertRow, Effect
from orchestrator.results.model import Excerpt, Gap, Location, ReportSection, Settings, Table
from orchestrator.results.outputs import Output
from orchestrator.results.report import MacroRow


@dataclass(frozen=True)
class Part:
    """One way in which a finding is wrong in one cell. A baseline covers only the parts that it holds."""

    cell: str
    name: str
    """The same on every machine and in every run, for as long as the fault is the same."""
    test: str = ""


def nested(parts: Iterable[Part]) -> dict[str, dict[str, list[str]]]:
    """Returns the names by cell and test, as a finding stores them."""
    names: dict[str, dict[str, list[str]]] = {}
    for part in sorted(set(parts), key=lambda part: (part.cell, part.test, part.name)):
        names.setdefault(part.cell, {}).setdefault(part.test, []).append(part.name)
    return names


@dataclass(frozen=True)
class Mix:
    """A cell's code and a prebuilt library, which may disagree about a type."""

    text: str
    """Says so in whole sentences."""
    library: str
    """The same for two cells that link the same library."""
    sides: frozenset[str]
    """The values of `asserts` with which the cell compiles the code that uses the type."""
    other_tests: frozenset[str]
    """The tests whose programs have none of that code."""


@dataclass
class Draft:
    """What a comparison or an audit says of one cause. `complete` makes a finding of it."""

    kind: str
    key: tuple[str, ...]
    """Names the cause in a way that holds across machines, cells and moved lines. Empty for failures with no site."""
    title: str
    affected: dict[str, list[str]]
    """The failing cells, each with the tests that are affected there, if any."""
    passing: list[str]
    location: Location | None = None
    excerpt: Excerpt | None = None
    severity: Severity | None = None
    """Where it is not the kind's default. The matrix's `severity` wins over it."""
    when: list[Settings] | None = None
    """Where the cells do not tell it."""
    variant: str = ""
    """Tells apart findings that share a key."""
    parts: list[Part] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    """The most telling first. `complete` keeps the distinct ones."""
    printers: int = 0
    """How many failures printed anything, where `outputs` may not have them all."""
    telling_cells: list[str] = field(default_factory=list)
    telling_tests: list[str] = field(default_factory=list)
    """The failing cells and the tests that gave it its kind and its key. By default the first do."""
    needs_company: bool = False
    """Its tests pass alone."""
    details: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    remedy: str = ""
    only_tests: list[str] = field(default_factory=list)
    """For a side effect: the tests that alone can run its code. Empty where any may."""
    mixes: dict[str, Mix] = field(default_factory=dict)
    """For a prebuilt library's type: the cells that are not shown to be on the library's side."""


@dataclass
class Judgement:
    """What an audit concludes from the facts of all cells."""

    drafts: list[Draft] = field(default_factory=list)
    macros: list[MacroRow] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    """Each with its cells."""
    sections: list[ReportSection] = field(default_factory=list)
    """Tables for the reports, apart from those of its drafts."""
    asserts: list[AssertRow] = field(default_factory=list)
    asserts_partial: bool = False
    effects: dict[tuple[str, int], Effect] = field(default_factory=dict)
    """By the file and line of a row of `asserts`. `audits.judge` puts them into the rows; the rest stay `unknown`."""

    def extend(self, other: Judgement) -> None:
        """Adds all that another audit concluded."""
        self.drafts += other.drafts
        self.macros += other.macros
        self.gaps += other.gaps
        self.sections += other.sections
        self.asserts += other.asserts
        self.asserts_partial |= other.asserts_partial
        self.effects |= other.effects
