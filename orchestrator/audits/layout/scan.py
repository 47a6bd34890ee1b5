"""Finds the types whose layout follows a switch, with as few compilations as it can.

The text of the headers says which may differ, the preprocessor says which do, and only those are compiled.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import TypeVar

from pydantic import Field

from orchestrator import process
from orchestrator.audits.headers import LANGUAGES
from orchestrator.audits.layout import declarations, macro_dependents
from orchestrator.audits.layout.comparison import Change, family, short_name
from orchestrator.audits.layout.declarations import Difference, Users
from orchestrator.audits.layout.macro_dependents import mentions
from orchestrator.audits.layout.probe import BothSides, Measurement, OneSideError, Probe
from orchestrator.audits.layout.templates import has_other_members, located
from orchestrator.errors import CompileError
from orchestrator.results.model import Excerpt, Gap, Location, Record
from orchestrator.sources.file import source_file
from orchestrator.sources.files import read_text
from orchestrator.text import some
from orchestrator.toolchain.gpu_passes import may_have_passes
from orchestrator.toolchain.modules import is_module_unit
from orchestrator.toolchain.unit import Unit

T = TypeVar("T")

MOST_FURTHER_UNITS = 12
MOST_UNREAD_HEADERS = 24
_MOST_INCLUDERS = 3
_MOST_NAMED = 3
_DEFINES_TYPE = re.compile(r"\b(?:class|struct|union|enum)\b[^;{})=]*(?:\([^;{}]*\)[^;{}()=]+)?\{")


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


class LayoutFacts(Record):
    """The types that follow a switch in one cell."""

    types: list[ChangedType] = Field([])
    renamed: list[str] = Field([])
    gaps: list[str] = Field([])
    """The limits that an earlier release met. Each completes "not checked, because ..."."""
    unchecked: list[Gap] = Field([])

    def names(self) -> list[str]:
        changed = {name for entry in self.types for name in (*entry.instances, *entry.change.holders)}
        return sorted(changed.union(self.renamed))


class LayoutScan:
    """One search of a cell for the types that follow a switch."""

    def __init__(self, sides: BothSides, check: str) -> None:
        """Prepares a search. `check` names the audit in gaps."""
        self._check = check
        self.sides, self.headers, self.switch = sides, sides.headers, sides.switch
        self.view = sides.view
        self._measured: dict[Probe, Measurement] = {}
        self._failed: dict[Probe, CompileError] = {}
        self._failed_includers: set[Probe] = set()
        self._seen_through_others: set[str] = set()
        self._changed_templates: dict[tuple[str, str], Change] = {}
        self._doubtful_templates: dict[str, str] = {}
        self._gaps: list[Gap] = []
        self._follows_switch = cache(self._find_if_it_follows)
        self.differences: list[Difference] = []
        """After `run`, the declarations that differ, also in a dependency's headers."""

    def run(self) -> LayoutFacts:
        if not (candidates := self._candidates()):
            return LayoutFacts()
        compared = self._for_headers(candidates, self.sides.compare_declarations)
        differences = {probe: found.declarations for probe, found in compared.items()}
        self.differences = [*differences.values(), *self._of_dependencies(candidates - self._reads(compared))]
        for found in compared.values():
            self._changed_templates |= {(change.on.name, change.on.file): change for change in found.templates.changes}
            self._doubtful_templates |= found.templates.doubtful
        due = [probe for probe, difference in differences.items() if self._own_files([difference])]
        self._measured |= self._for_headers(candidates, self.sides.measure, due)
        if names := self._names_to_follow(differences.values()):
            self._follow(names, differences.values())
        return self._facts()

    def _of_dependencies(self, unread: set[str]) -> Iterator[Difference]:
        """Compares a dependency's headers alone where no unit could, as when each of them sets NDEBUG itself."""
        headers = self.headers
        foreign = (path for path in sorted(unread) if headers.origin(path) == "foreign" and path in headers.included)
        naming = [path for path in foreign if not headers.is_standard(path) and "NDEBUG" in read_text(path)]
        for path in naming[:MOST_FURTHER_UNITS] if "NDEBUG" in self.switch.macros else ():
            with suppress(CompileError):
                yield self.sides.compare_declarations(Probe(headers.unit_for(path), path)).declarations

    def _files(self, differences: Iterable[Difference]) -> set[str]:
        return {self.headers.path(name) for difference in differences for name in difference.files}

    def _own_files(self, differences: Iterable[Difference]) -> set[str]:
        """Returns the project's headers whose declarations differ."""
        return {path for path in self._files(differences) if self.headers.origin(path) == "header"}

    def _names_to_follow(self, differences: Iterable[Difference]) -> set[str]:
        """Returns what differs, and may change types in headers that no probe has read yet."""
        names: set[str] = set()
        for difference in differences:
            names |= difference.names - difference.records
            if self._files([difference]) != self._own_files([difference]):
                names |= difference.records
        for found in self._measured.values():
            for change in found.changes:
                names.update(map(short_name, [change.on.name, *change.holders]))
        return names

    def _listed(self, paths: Iterable[str]) -> str:
        return some([self.headers.name(path) for path in paths], _MOST_NAMED)

    def _gap(self, reason: str, remedy: str, paths: Iterable[str] = (), *, blocks: bool = False) -> None:
        files = sorted(map(self.headers.name, paths))
        self._gaps.append(Gap(check=self._check, reason=reason, remedy=remedy, files=files, blocks=blocks))

    def _a_dependency_mentions_switch(self) -> bool:
        paths = (path for path in self.headers.included if not self.headers.is_standard(path))
        return any(mentions(read_text(path), self.switch.macros) for path in paths)

    def _candidates(self) -> set[str]:
        """Returns the headers whose text the switch can affect."""
        headers = self.headers
        within = headers.affected_by_change()
        if within == set() or not (headers.project_headers or self._a_dependency_mentions_switch()):
            return set()
        # A dependency's headers count too, as the project's types may hold theirs.
        files = headers.in_use | {
            path
            for path in headers.included & set(map(headers.real, self.view.files_read))
            if not path.endswith("/include/assert.h")
        }

        def compute() -> list[str]:
            found = macro_dependents.dependents(
                {path: source_file(path) for path in files}, self.switch.macros, headers.resolve
            )
            return sorted(map(headers.name, found))

        names = self.view.tools.about_files(["dependents", sorted(self.switch.macros)], files, list[str], compute)
        found = {*map(headers.path, names), *self.switch.headers}
        if within is None:
            return found
        return {path for path in found if path in within or path not in headers.project_headers}

    def _usable(self, unit: Unit) -> bool:
        return unit.language in LANGUAGES and Probe(unit) not in self._failed and self._follows_switch(unit)

    def _find_if_it_follows(self, unit: Unit) -> bool:
        flips = self.switch.mirror or self.switch.options(unit, "on") != self.switch.options(unit, "off")
        source = source_file(unit.file)
        if is_module_unit(source.text):  # nothing may come before its first line, as a probe's `-include` would
            return False
        overrides = "NDEBUG" in self.switch.macros and source.sets_macro(["NDEBUG"])
        return bool(flips and not overrides)

    def _cover(self, wanted: Collection[str]) -> list[Probe]:
        """Chooses few and cheap units that, together, read the wanted headers.

        Public headers that none reads go alone. A header with a part for GPU compilers is also read by one of those.
        """
        read_by, left = self.headers.read_by, set(wanted)
        units = sorted((unit for unit in read_by if read_by[unit] & left and self._usable(unit)), key=Unit.cost)
        probes = self._fewest([unit for unit in units if not may_have_passes(unit)], left)
        if for_gpu := list(filter(may_have_passes, units)):
            rest = left - self._reads(probes) | set(filter(self.headers.mentions_gpu, left & self.headers.in_use))
            probes += self._fewest(for_gpu, rest)
        return probes + self._alone(left - self._reads(probes))

    def _fewest(self, units: Sequence[Unit], wanted: set[str]) -> list[Probe]:
        probes = []
        unmet = [(unit, met) for unit in units if (met := self.headers.read_by[unit] & wanted)]
        while unmet:
            best, met = max(unmet, key=lambda entry: len(entry[1]))
            probes.append(Probe(best))
            unmet = [(unit, rest) for unit, headers in unmet if (rest := headers - met)]
        return probes

    def _alone(self, wanted: Collection[str]) -> list[Probe]:
        headers = self.headers
        read = {path for path in wanted if path in headers.included and path in headers.project_headers}
        unread = {path for path in set(wanted) - read if headers.is_public(path)}
        if hidden := {path for path in set(wanted) - read - unread if path in headers.project_headers}:
            unread |= set(filter(headers.is_public, headers.with_includers(hidden))) - headers.included
        ordered = sorted(unread)
        if headers.declared_public is None and (beyond := ordered[MOST_UNREAD_HEADERS:]):
            reason = f"nothing includes {self._listed(beyond)}"
            self._gap(reason, "List them in `audits.public_headers`.", beyond)
            ordered = ordered[:MOST_UNREAD_HEADERS]
        return [Probe(headers.unit_to_measure(path), path) for path in [*sorted(read), *ordered]]

    def _each(self, probes: Sequence[Probe], question: Callable[[Probe], T]) -> dict[Probe, T]:
        answers = {}

        def attempt(probe: Probe) -> None:
            try:
                answers[probe] = question(probe)
            except CompileError as error:
                self._failed[probe] = error

        process.in_threads(attempt, probes, self.view.workspace.pool.size)
        return {probe: answers[probe] for probe in probes if probe in answers}

    def _reads(self, probes: Iterable[Probe]) -> set[str]:
        return set().union(*({probe.header} if probe.header else self.headers.read_by[probe.unit] for probe in probes))

    def _for_headers(
        self, wanted: set[str], question: Callable[[Probe], T], probes: Sequence[Probe] | None = None
    ) -> dict[Probe, T]:
        """Asks probes that read the wanted headers.

        Where a unit does not compile, it asks other units, and at last the headers alone.
        """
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
        """Asks about a header that cannot stand alone through a public one that includes it."""
        headers = self.headers
        includers = sorted(
            filter(headers.is_public, headers.with_includers({header}) - {header}), key=lambda path: (len(path), path)
        )
        for path in includers[:_MOST_INCLUDERS]:
            probe = Probe(headers.unit_to_measure(path), path)
            if probe not in self._failed and probe not in self._failed_includers:
                try:
                    answer = question(probe)
                except CompileError:
                    self._failed_includers.add(probe)
                else:
                    self._seen_through_others.add(header)
                    return {probe: answer}
        return {}

    def _users(self, names: set[str], candidates: set[str]) -> Users:
        """Returns what builds on these names in those headers."""
        headers = self.headers

        def compute() -> Users:
            return declarations.users({headers.name(path): source_file(path) for path in candidates}, names)

        return self.view.tools.about_files(["users of", sorted(names)], candidates, Users, compute)

    def _follow(self, names: set[str], differences: Collection[Difference]) -> None:
        """Measures the types that are built from what differs, and the instances of templates."""
        headers, files, own_files = self.headers, self._files(differences), self._own_files(differences)
        readers = [Probe(unit) for unit, read in headers.read_by.items() if read & files and self._usable(unit)]
        users = self._users(names, headers.in_use & (self._reads(readers) | headers.with_includers(files)))
        if users.files or own_files:
            self._measure_headers(set(map(headers.path, users.files)))
            if users.has_template or any(difference.templates for difference in differences):
                self._measure_instances(readers, users.names)

    def _measure_headers(self, paths: set[str]) -> None:
        wanted = paths - self._reads(self._measured)
        probes = self._cover(wanted)[:MOST_FURTHER_UNITS]
        beyond = wanted - self._reads(probes)
        if exposed := sorted(beyond.intersection(self.headers.declared_public or ())):
            self._gap(f"too many headers use the types that differ: {self._listed(exposed)}", "")
        self._measured |= self._for_headers(wanted, self.sides.measure, probes)

    def _measure_instances(self, readers: list[Probe], names: set[str]) -> None:
        """Measures the units that mention the names, and then others while a doubtful template has no instance."""
        rest = [probe for probe in readers if probe not in self._measured]
        rest.sort(key=lambda probe: probe.unit.cost())
        naming = [probe for probe in rest if not source_file(probe.top).identifiers.isdisjoint(names)]
        self._measured |= self._each(naming[:MOST_FURTHER_UNITS], self.sides.measure)
        if self._without_instance(self._doubtful_templates):
            others = [probe for probe in rest if probe not in naming]
            self._measured |= self._each(others[: max(MOST_FURTHER_UNITS - len(naming), 0)], self.sides.measure)

    def _without_instance(self, templates: Iterable[str]) -> list[str]:
        instantiated = set().union(*(found.instantiated for found in self._measured.values()))
        return sorted(name for name in templates if short_name(name) not in instantiated)

    def _note_doubtful_templates(self) -> None:
        if missing := self._without_instance(self._doubtful_templates):
            reason = f"no instance was found of the template {some(missing, _MOST_NAMED)}, whose members may differ"
            paths = {self.headers.path(self._doubtful_templates[name]) for name in missing}
            self._gap(reason, "Instantiate it in a test.", paths)

    def _unmeasured_templates(self) -> list[Change]:
        """Returns the templates whose text shows a change that no instance refutes."""
        changes = []
        for (name, file), change in self._changed_templates.items():
            if self._without_instance([name]) or has_other_members(change):
                changes.append(located(change, source_file(self.headers.path(file))))
        return changes

    def _is_explained(self, probe: Probe) -> bool:
        """Tells whether a header fails in a unit that does not compile either, which is a build finding."""
        reads = self.headers.read_by.get(probe.unit)
        if reads is None or (reads and probe.header not in reads):
            return False
        return self.view.is_explained(probe.unit)

    def _parts(self, paths: Iterable[str]) -> set[str]:
        """Returns the headers that could only be asked about through these."""
        return self.headers.with_includes(paths) & self._seen_through_others

    def _may_hide_a_type(self, header: str, error: CompileError) -> bool:
        """Tells whether a header that does not compile may hold a layout fault.

        No client can disagree about a header that compiles on one side only, or that has no public type.
        """
        if isinstance(error, OneSideError) or header in self._seen_through_others:
            return False
        exposed = filter(self.headers.is_public, self.headers.with_includers({header}) | self._parts([header]))
        return any(_DEFINES_TYPE.search(source_file(path).code) for path in exposed)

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
                reason = f"{self._listed(paths)} could not be compiled both ways: {errors[paths[0]]}"
                self._gap(reason, remedy, {*paths, *self._parts(paths)}, blocks=blocks)

    def _facts(self) -> LayoutFacts:
        groups: dict[tuple[str, str], list[Change]] = {}
        for found in self._measured.values():
            for change in found.changes:
                groups.setdefault((family(change.on.name), change.on.file), []).append(change)
        for change in self._unmeasured_templates():
            groups.setdefault((change.on.name, change.on.file), [change])
        self._note_doubtful_templates()
        self._note_failed_headers()
        return LayoutFacts(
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
            change=Change(on=first.on, off=first.off, holders=holders),
            instances=sorted({change.on.name for change in changes}),
            location=Location(file=first.on.file, line=first.on.line),
            excerpt=self.view.workspace.locator.place(self.headers.path(first.on.file), first.on.line).excerpt,
            public_in=[file for file in files if self.headers.is_public(self.headers.path(file))],
        )
