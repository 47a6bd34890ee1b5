"""Finds the types whose layout follows a switch, with as few compilations as it can.

The text of the headers says which may differ, the preprocessor says which do, and only those are compiled.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeVar

from pydantic import Field

from orchestrator import process
from orchestrator.audits.headers import lasting
from orchestrator.audits.layout import declarations as skeleton
from orchestrator.audits.layout import macro_reach
from orchestrator.audits.layout.comparison import Change, family, short_name
from orchestrator.audits.layout.probe import BothSides, DoesNotCompileError, Measurement, Probe
from orchestrator.results.model import Excerpt, Gap, Location, Record
from orchestrator.sources.files import stamp
from orchestrator.toolchain.commands import CompileCommand
from orchestrator.toolchain.source_text import logical_lines

T = TypeVar("T")

MOST_FURTHER_UNITS = 12
MOST_UNREAD_HEADERS = 24
_MOST_INCLUDERS = 3
_DEFINES_TYPE = re.compile(r"\b(?:class|struct|union|enum)\b[^;{})=]*(?:\([^;{}]*\)[^;{}()=]+)?\{")
_SETS_NDEBUG = re.compile(r"^[ \t]*#[ \t]*(?:define|undef)[ \t]+NDEBUG\b", re.MULTILINE)


class ChangedType(Record):
    """One type, or all instances of one template."""

    name: str
    change: Change
    """Of the first instance, with the holders of all."""
    instances: list[str]
    location: Location
    excerpt: Excerpt | None
    public_in: list[str]
    """The public headers that define it, or a type that holds it."""


class Findings(Record):
    types: list[ChangedType] = Field([])
    renamed: list[str] = Field([])
    gaps: list[str] = Field([])
    """The limits that an earlier release met. Each completes "not checked, because ..."."""
    unchecked: list[Gap] = Field([])

    def names(self) -> list[str]:
        changed = {name for entry in self.types for name in (*entry.instances, *entry.change.holders)}
        return sorted(changed.union(self.renamed))


def some(names: Iterable[str], most: int = 3) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


class LayoutScan:
    def __init__(self, sides: BothSides, check: str) -> None:
        """`check` names the audit in gaps."""
        self._check = check
        self.sides, self.headers, self.switch = sides, sides.headers, sides.switch
        self.context = sides.context
        self._measured: dict[Probe, Measurement] = {}
        self._failed: dict[Probe, DoesNotCompileError] = {}
        self._failed_includers: set[Probe] = set()
        self._seen_through_others: set[str] = set()
        self._gaps: list[Gap] = []

    def run(self) -> Findings:
        if not (suspects := self._suspects()):
            return Findings()
        outlines = self._for_headers(suspects, self.sides.outline)
        differing = {probe: set(map(self.headers.path, outline.files)) for probe, outline in outlines.items()}
        files = set().union(*differing.values())
        ours = {file for file in files if self.headers.origin(file) == "header"}
        due = [probe for probe in outlines if differing[probe] & ours]
        self._measured |= self._for_headers(suspects, self.sides.measure, due)

        templates = {name for outline in outlines.values() for name in outline.templates}
        names = {name for outline in outlines.values() for name in set(outline.names) - set(outline.records)}
        names |= {name for probe in outlines if differing[probe] - ours for name in outlines[probe].records}
        changes = [change for found in self._measured.values() for change in found.changes]
        names |= {short_name(name) for change in changes for name in (change.on.name, *change.holders)}
        if names:
            self._follow(names, files, templates, ours)
        return self._findings()

    def _gap(self, reason: str, remedy: str, paths: Iterable[str] = (), *, blocks: bool = False) -> None:
        files = sorted(map(self.headers.name, paths))
        self._gaps.append(Gap(check=self._check, reason=reason, remedy=remedy, files=files, blocks=blocks))

    def _suspects(self) -> set[str]:
        headers = self.headers
        within = headers.within_reach_of_change()
        if not headers.ours or within == set():
            return set()
        # A dependency's headers count too, as the project's types may hold theirs.
        files = headers.in_use | {path for path in headers.included if not path.endswith("/include/assert.h")}

        def compute() -> list[str]:
            found = macro_reach.dependents(
                {path: headers.text(path) for path in files}, self.switch.macros, headers.resolve
            )
            return sorted(map(headers.name, found))

        key = ["dependents", sorted(self.switch.macros)]
        found = set(map(headers.path, self.context.remember(key, sys.executable, lasting(files), compute)))
        found.update(self.switch.headers)
        return found if within is None else {path for path in found if path in within or path not in headers.ours}

    def _usable(self, unit: CompileCommand) -> bool:
        if unit.language not in ("c", "c++") or Probe(unit) in self._failed:
            return False
        flips = self.switch.mirror or self.switch.options(unit, "on") != self.switch.options(unit, "off")
        text = self.headers.text(str(unit.file))
        overrides = "NDEBUG" in self.switch.macros and "NDEBUG" in text and _SETS_NDEBUG.search(logical_lines(text))
        return bool(flips and not overrides)

    def _weight(self, unit: CompileCommand) -> tuple[int, str]:
        """Guesses the cost of a unit, in a way that all cells agree on."""
        return (stamp(unit.file) or (0, 0))[1] + 2000 * len(lasting(self.headers.read_by[unit])), unit.output

    def _cover(self, wanted: Collection[str]) -> list[Probe]:
        """Few and cheap units that, together, read the wanted headers. Public headers that none reads go alone."""
        read_by, left = self.headers.read_by, set(wanted)
        units = sorted((unit for unit in read_by if read_by[unit] & left and self._usable(unit)), key=self._weight)
        probes = []
        while units and read_by[best := max(units, key=lambda unit: len(read_by[unit] & left))] & left:
            probes.append(Probe(best))
            left -= read_by[best]
        return probes + self._alone(left)

    def _alone(self, wanted: Collection[str]) -> list[Probe]:
        headers = self.headers
        read = {path for path in wanted if path in headers.included and path in headers.ours}
        unread = {path for path in set(wanted) - read if headers.is_public(path)}
        if hidden := {path for path in set(wanted) - read - unread if path in headers.ours}:
            unread |= set(filter(headers.is_public, headers.above(hidden))) - headers.included
        ordered = sorted(unread)
        if headers.declared_public is None and (beyond := ordered[MOST_UNREAD_HEADERS:]):
            reason = f"nothing includes {some(map(headers.name, beyond))}"
            self._gap(reason, "List them in `audits.public_headers`.", beyond)
            ordered = ordered[:MOST_UNREAD_HEADERS]
        return [Probe(headers.lender(path), path) for path in [*sorted(read), *ordered]]

    def _each(self, probes: Sequence[Probe], question: Callable[[Probe], T]) -> dict[Probe, T]:
        answers = {}

        def attempt(probe: Probe) -> None:
            try:
                answers[probe] = question(probe)
            except DoesNotCompileError as error:
                self._failed[probe] = error

        process.in_threads(attempt, probes, self.context.workspace.pool.size)
        return {probe: answers[probe] for probe in probes if probe in answers}

    def _reads(self, probes: Iterable[Probe]) -> set[str]:
        return set().union(*({probe.header} if probe.header else self.headers.read_by[probe.unit] for probe in probes))

    def _for_headers(
        self, wanted: set[str], question: Callable[[Probe], T], probes: Sequence[Probe] | None = None
    ) -> dict[Probe, T]:
        """Where a unit does not compile on one side, other units are asked, and at last the headers alone."""
        probes = self._cover(wanted) if probes is None else probes
        answers = self._each(probes, question)
        for choose in (self._cover, self._alone):
            lost = self._reads(probe for probe in probes if probe in self._failed and not probe.header)
            probes = choose(wanted & lost - self._reads(answers))
            answers |= self._each(probes, question)
        for header in sorted({probe.header for probe in self._failed if probe.header} - self._seen_through_others):
            answers |= self._through_includer(header, question)
        return answers

    def _through_includer(self, header: str, question: Callable[[Probe], T]) -> dict[Probe, T]:
        """A header that cannot stand alone is asked about through a public one that includes it."""
        headers = self.headers
        includers = sorted(
            filter(headers.is_public, headers.above({header}) - {header}), key=lambda path: (len(path), path)
        )
        for path in includers[:_MOST_INCLUDERS]:
            probe = Probe(headers.lender(path), path)
            if probe not in self._failed and probe not in self._failed_includers:
                try:
                    answer = question(probe)
                except DoesNotCompileError:
                    self._failed_includers.add(probe)
                else:
                    self._seen_through_others.add(header)
                    return {probe: answer}
        return {}

    def _users(self, names: set[str], candidates: set[str]) -> tuple[set[str], set[str], bool]:
        """The headers that build on these names, all names that they lead to, and whether any is a template's."""
        headers = self.headers

        def compute() -> list[object]:
            files, found, generic = skeleton.users({path: headers.text(path) for path in candidates}, names)
            return [sorted(map(headers.name, files)), sorted(found), generic]

        files, found, generic = self.context.remember(["users", sorted(names)], sys.executable, candidates, compute)
        return set(map(headers.path, files)), set(found), generic

    def _follow(self, names: set[str], files: set[str], templates: set[str], ours: set[str]) -> None:
        """Measures the types that are built from what differs, and the instances of templates."""
        headers = self.headers
        near = {unit for unit, read in headers.read_by.items() if read & files and self._usable(unit)}
        beside = self._reads(map(Probe, near))
        users, names, generic = self._users(names, headers.in_use & (beside | headers.above(files)))
        if not (users or ours):
            return
        generic |= bool(templates)
        wanted = users - self._reads(self._measured)
        probes = self._cover(wanted)
        beyond = wanted - self._reads(probes[:MOST_FURTHER_UNITS])
        if exposed := sorted(headers.name(path) for path in beyond if path in (headers.declared_public or ())):
            self._gap(f"too many headers use the types that differ: {some(exposed)}", "")
        self._measured |= self._for_headers(wanted, self.sides.measure, probes[:MOST_FURTHER_UNITS])

        rest = [Probe(unit) for unit in sorted(near, key=self._weight) if Probe(unit) not in self._measured]
        naming = [probe for probe in rest if generic and macro_reach.mentions(headers.text(probe.top), names)]
        self._measured |= self._each(naming[:MOST_FURTHER_UNITS], self.sides.measure)
        defined_here = "\n".join(headers.text(path) for path in ours)
        own = {name for name in templates if re.search(rf"\b(class|struct|union)\b[^;{{(<]*\b{name}\b", defined_here)}
        if self._without_instance(own):
            others = [probe for probe in rest if probe not in naming]
            self._measured |= self._each(others[: max(MOST_FURTHER_UNITS - len(naming), 0)], self.sides.measure)
        if missing := self._without_instance(own):
            reason = f"no instance was found of the template {some(missing)}, whose text differs"
            self._gap(reason, "Instantiate it in a test.", ours)

    def _without_instance(self, templates: set[str]) -> list[str]:
        return sorted(templates.difference(*(found.instantiated for found in self._measured.values())))

    def _is_explained(self, probe: Probe) -> bool:
        """Whether a header fails in a unit that does not compile either, which is a build finding."""
        reads = self.headers.read_by.get(probe.unit)
        if reads is None or (reads and probe.header not in reads):
            return False
        return self.context.is_broken(probe.unit)

    def _parts(self, paths: Iterable[str]) -> set[str]:
        """The headers that could only be asked about through these."""
        return self.headers.below(paths) & self._seen_through_others

    def _may_hide_a_type(self, header: str, error: DoesNotCompileError) -> bool:
        """No client can disagree about a header that compiles on one side only, or that has no public type."""
        if error.on_one_side or header in self._seen_through_others:
            return False
        exposed = filter(self.headers.is_public, self.headers.above({header}) | self._parts([header]))
        return any(_DEFINES_TYPE.search(logical_lines(self.headers.text(path), strings=False)) for path in exposed)

    def _note_failed_headers(self) -> None:
        errors = {
            probe.header: error
            for probe, error in self._failed.items()
            if probe.header and not self._is_explained(probe)
        }
        blocking = {header for header, error in errors.items() if self._may_hide_a_type(header, error)}
        remedy = "Include it in a file that the project compiles, or leave it out of `audits.public_headers`."
        for paths, blocks in ((sorted(blocking), True), (sorted(errors.keys() - blocking), False)):
            if paths:
                reason = f"{some(map(self.headers.name, paths))} could not be compiled both ways: {errors[paths[0]]}"
                self._gap(reason, remedy, {*paths, *self._parts(paths)}, blocks=blocks)

    def _findings(self) -> Findings:
        groups: dict[tuple[str, str], list[Change]] = {}
        for found in self._measured.values():
            for change in found.changes:
                groups.setdefault((family(change.on.name), change.on.file), []).append(change)
        self._note_failed_headers()
        return Findings(
            types=[self._merged(name, groups[name, file]) for name, file in sorted(groups)],
            renamed=sorted({name for found in self._measured.values() for name in found.renamed}),
            unchecked=list({gap.reason: gap for gap in self._gaps}.values()),
        )

    def _merged(self, name: str, changes: list[Change]) -> ChangedType:
        first = min(changes, key=lambda change: (len(change.on.name), change.on.name))
        holders = {holder: file for change in changes for holder, file in change.holders.items()}
        holders = {holder: holders[holder] for holder in sorted(holders) if family(holder) != name}
        files = dict.fromkeys([first.on.file, *holders.values()])
        return ChangedType(
            name=name,
            change=first.model_copy(update={"holders": holders}),
            instances=sorted({change.on.name for change in changes}),
            location=Location(file=first.on.file, line=first.on.line),
            excerpt=self.context.workspace.locator.place(self.headers.path(first.on.file), first.on.line).excerpt,
            public_in=[file for file in files if self.headers.is_public(self.headers.path(file))],
        )
