"""Compares the cells' warnings. A cell passes only where it would have given the warning, and did not."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.audits.asserts.index import AssertIndex
from orchestrator.audits.view import CellView, Collected
from orchestrator.audits.warnings import collecting
from orchestrator.audits.warnings.facts import KIND, Facts, Group, Identity, OwnWarning
from orchestrator.audits.warnings.options import fault_of, is_also_on
from orchestrator.findings.completion import cause_of
from orchestrator.findings.drafts import Draft, Judgement, Part
from orchestrator.matrix.config import Spec
from orchestrator.results.model import CellResult, Gap, Location
from orchestrator.results.outputs import Output
from orchestrator.text import clipped, count

MOST_FINDINGS = 100
"""Unless they count as errors."""
_TITLE_LENGTH = 200


def collect(view: CellView, asserts: AssertIndex) -> Collected:
    return collecting.collect(view)


class _Cell:
    """One cell's facts, indexed for the comparison."""

    def __init__(self, result: CellResult, stored: Any) -> None:
        facts = Facts.model_validate(stored)
        self.id, self.compiler_setting = result.id, result.settings.get("compiler")
        self.groups, self.read = facts.groups, set(facts.read)
        self.given = {(group.family, group.release, each.fault) for group in self.groups for each in group.warnings}
        self.groups_of: dict[str, list[Group]] = defaultdict(list)
        for group in self.groups:
            for source in group.sources:
                self.groups_of[source].append(group)


@dataclass(frozen=True)
class _Sighting:
    """A warning, with the cell and the group that gave it."""

    cell: _Cell
    group: Group
    warning: OwnWarning

    def quiet_groups(self, other: _Cell) -> list[Group]:
        """Lists another cell's groups that compiled the same code with a compiler of this family, and did not warn."""
        warning = self.warning
        if warning.file in self.cell.read and warning.file not in other.read:
            return []
        groups = (group for source in warning.sources for group in other.groups_of.get(source, ()))
        return [
            group
            for group in groups
            if group.family == self.group.family and (group.family, group.release, warning.fault) not in other.given
        ]

    def would_give(self, group: Group) -> bool:
        enough = (flags for flags in (self.group.options, self.warning.needs) if flags is not None)
        is_on = any(is_also_on(self.warning.option, flags, group.options) for flags in enough)
        return is_on and group.release == self.group.release


@dataclass(eq=False)
class _Site:
    """The warnings of one fault at one line, and the cells that do not give them."""

    sightings: list[_Sighting]
    passing: set[str]

    @property
    def warners(self) -> set[str]:
        return {each.cell.id for each in self.sightings}

    @property
    def best(self) -> OwnWarning:
        return max((each.warning for each in self.sightings), key=lambda warning: bool(warning.anchor))

    @property
    def location(self) -> Location:
        return Location(file=self.best.file, line=self.best.line)

    @property
    def key(self) -> tuple[str, str, str]:
        """It names the fault, so that the id stays when another compiler joins. The options are the finding's parts."""
        return self.best.file, self.best.anchor, fault_of(self.best.option)


def _joined(sites: Sequence[_Site]) -> list[_Site]:
    """Joins the sites of several compilers or names, unless a cell warns in one and passes in the other."""
    by_fault: dict[object, list[_Site]] = defaultdict(list)
    for site in sites:
        alike = by_fault[site.location, fault_of(site.best.option)]
        for other in alike:
            if site.warners.isdisjoint(other.passing) and other.warners.isdisjoint(site.passing):
                other.sightings += site.sightings
                other.passing |= site.passing
                break
        else:
            alike.append(site)
    return [site for alike in by_fault.values() for site in alike]


def _same_warnings(cells: Sequence[_Cell]) -> Iterator[list[_Sighting]]:
    """Yields all sightings of each fault by each compiler."""
    sightings: dict[tuple[str, str, Identity], list[_Sighting]] = defaultdict(list)
    for cell in cells:
        for group in cell.groups:
            for warning in group.warnings:
                sightings[group.family, group.release, warning.fault].append(_Sighting(cell, group, warning))
    yield from sightings.values()


def _compare(cells: Sequence[_Cell]) -> tuple[list[_Site], list[_Site]]:
    """Returns the sites at which cells differ, and those at which other options or releases may be why they do."""
    differing: list[_Site] = []
    unclear: list[_Site] = []
    for sightings in _same_warnings(cells):
        warners = {each.cell.id for each in sightings}
        others = [cell for cell in cells if cell.id not in warners]
        quiet = [(each, cell, group) for each in sightings for cell in others for group in each.quiet_groups(cell)]
        passing = {cell.id for each, cell, group in quiet if each.would_give(group)}
        # Cells on the compiler axis are meant to differ in their compilers.
        doubtful = {cell.id for each, cell, _ in quiet if cell.compiler_setting == each.cell.compiler_setting}
        if passing or doubtful:
            (differing if passing else unclear).append(_Site(sightings, passing or doubtful))
    return _joined(differing), unclear


def _draft(site: _Site, order: Sequence[str]) -> Draft:
    best, warners = site.best, site.warners
    return Draft(
        kind=KIND,
        key=site.key,
        title=clipped(best.message or best.option, _TITLE_LENGTH),
        affected={cell: [] for cell in order if cell in warners},
        passing=[cell for cell in order if cell in site.passing],
        location=site.location,
        excerpt=best.excerpt,
        parts=[Part(each.cell.id, each.warning.option or "warning") for each in site.sightings],
        outputs=[Output(text=each.warning.output, cell=each.cell.id) for each in site.sightings],
    )


def _gap(sites: Sequence[_Site], reason: str, remedy: str) -> list[Gap]:
    """Returns the gap for warnings that get no finding, if there are any."""
    cells = list(dict.fromkeys(each.cell.id for site in sites for each in site.sightings))
    lines = count(len({site.location for site in sites}), "line")
    gap = Gap(check=KIND, cells=cells, reason=reason.format(lines), remedy=remedy, blocks=False)
    gap.causes = sorted({cause_of(KIND, site.key) for site in sites if site.best.anchor})
    gap.files = sorted({site.best.file for site in sites if not site.best.anchor})
    return [gap] if sites else []


def _unrecorded(facts: Mapping[str, Any], results: Sequence[CellResult]) -> list[Gap]:
    """Returns a gap for the results that an earlier release stored."""
    cells = [
        result.id
        for result in results
        if result.id not in facts and result.compiled.files and not any(gap.check == KIND for gap in result.gaps)
    ]
    reason = "the stored result has no record of warnings"
    return [Gap(check=KIND, cells=cells, reason=reason, remedy="Run the cell again.")] if cells else []


def _shown(sites: Sequence[_Site], spec: Spec) -> list[_Site]:
    """Chooses the sites that become findings. A flood is mostly of one option, so the rare options come first."""
    counts = Counter(site.best.option for site in sites)
    ranked = sorted(sites, key=lambda site: (counts[site.best.option], site.best.fault))
    if spec.severity.get(KIND) == "error":
        return ranked
    return [site for site in ranked if site.best.message][:MOST_FINDINGS]


def judge(facts: Mapping[str, Any], results: Sequence[CellResult], spec: Spec) -> Judgement:
    cells = [_Cell(result, facts[result.id]) for result in results if result.id in facts]
    # Where -Werror makes it an error in some cell, the line has its `compile` finding.
    errors = {failure.location for result in results for failure in result.failures if failure.kind == "compile"}
    differing, unclear = ([site for site in sites if site.location not in errors] for sites in _compare(cells))
    shown = _shown(differing, spec)
    drafts = [_draft(site, [cell.id for cell in cells]) for site in shown]
    drafted, faults = set(shown), {each.warning.fault for site in differing for each in site.sightings}
    left_out = _gap(
        [site for site in differing if site not in drafted],
        "there are too many warnings to show, and those of {} were left out",
        f"Fix those that are shown, or set `severity: {{{KIND}: error}}` to get all.",
    )
    not_compared = _gap(
        [site for site in unclear if site.best.fault not in faults],
        "the cells that do not warn of {} have other warning options, or another release of the compiler",
        "Give the cells the same -W flags and the same compiler.",
    )
    return Judgement(drafts, gaps=[*left_out, *not_compared, *_unrecorded(facts, results)])
