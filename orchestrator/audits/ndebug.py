"""Are asserts as the cell claims, in every file?"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.audits.asserts.index import AssertIndex
from orchestrator.audits.asserts.liveness import SWITCHES
from orchestrator.audits.view import CellView, Collected
from orchestrator.errors import NotCheckedError
from orchestrator.findings.drafts import Draft, Judgement, Part
from orchestrator.kinds import Severity
from orchestrator.matrix.config import Spec
from orchestrator.results.model import CellResult, Excerpt, Gap, Location, Record
from orchestrator.sources.file import source_file
from orchestrator.text import some
from orchestrator.toolchain.unit import Unit

_LISTED = 20


@dataclass(frozen=True)
class _Wording:
    severity: Severity
    title: str
    remedy: str = ""


_CASES = {
    "off in all": _Wording(
        "error",
        "Asserts are off in every file, though the cell claims them",
        "These cells check nothing more than a release build. Take out the override, or undo it under `overrides`.",
    ),
    "off in some": _Wording(
        "warning",
        "Asserts are off in {count} of {files} files, though the cell claims them",
        "Leave NDEBUG to the build type, unless these files are meant to go unchecked.",
    ),
    "on": _Wording("note", "Asserts stay on in {count} of {files} files, though the cell turns them off"),
}


class Override(Record):
    """A line or a flag that may have set NDEBUG against the cell's claim."""

    text: str
    location: Location | None = None
    excerpt: Excerpt | None = None


class Facts(Record):
    """In how many of a cell's files asserts are live."""

    files: int
    live: int
    against: list[str] = []
    """The files that are not as claimed."""
    overrides: list[Override] = []
    unanswered: list[str] = []
    """The files about which the compiler gave no answer."""
    failure: str = ""
    """Why it gave none."""
    remedy: str = "Run again."
    broken: int = 0
    """How many more files do not compile."""
    partial: bool = False
    """Only the files that a change reaches were checked."""


def _at(view: CellView, path: Path | str, line: int | None, text: str) -> Override:
    place = view.workspace.locator.place(path, line)
    return Override(text=f"{place.location}: {text[:200]}", location=place.location, excerpt=place.excerpt)


def _overrides(view: CellView, overriding: set[str], against: Sequence[Unit], claimed_on: bool) -> Iterator[Override]:
    keyword = "define" if claimed_on else "undef"
    explained = set()
    for path in sorted(overriding.intersection(path for unit in against for path in unit.includes)):
        for found in source_file(path).macro_lines(SWITCHES):
            if found.keyword == keyword or found.name == "assert":
                explained.add(path)
                yield _at(view, path, found.line, found.text)
                break
    by_flags = [unit for unit in against if explained.isdisjoint(unit.includes)]
    if not by_flags:
        return
    for setting in view.tree.ndebug_settings(view.workspace.cell, by_flags):
        yield _at(view, setting.file, setting.line, setting.text) if setting.file else Override(text=setting.text)


def collect(view: CellView, asserts: AssertIndex) -> Collected:
    if not view.units:
        if view.stopped:
            return Collected()
        raise NotCheckedError("the cell compiles no C or C++ file", "", blocks=False)
    answers = asserts.liveness.of(view.units)
    error = answers.first_error
    if not answers.found:
        if error:
            raise error
        return Collected()
    claimed_on = view.workspace.cell.settings["asserts"] == "on"
    against = [unit for unit in view.units if answers.found.get(unit, claimed_on) != claimed_on]

    def names(units: Iterable[Unit]) -> list[str]:
        return sorted({view.workspace.locator.name(unit.file).name for unit in units})

    facts = Facts(
        files=len(answers.found),
        live=sum(answers.found.values()),
        against=names(against),
        overrides=list(_overrides(view, asserts.liveness.overriding, against, claimed_on))[:_LISTED],
        unanswered=names(answers.missing),
        failure=str(error or ""),
        remedy=error.remedy if error else "",
        broken=len({*view.units}.difference(answers.found, answers.missing)),
        partial=view.changed is not None,
    )
    return Collected(facts.model_dump())


def _case(found: Facts, claim: str | None) -> str:
    if claim == "off":
        return "on"
    return "off in some" if found.live or found.partial or found.failure else "off in all"


def _unanswered(cells: Mapping[str, Facts], results: Sequence[CellResult]) -> Iterator[Gap]:
    unbuilt = {result.id for result in results if result.status == "build-failed"}
    for cell, found in cells.items():
        # Results of earlier releases have no `failure`, and list the files that do not compile too.
        if found.unanswered and (found.failure or cell not in unbuilt):
            reason = f"{some(found.unanswered, _LISTED)} could not be preprocessed"
            if found.failure:
                reason += f": {found.failure}"
            yield Gap(check="ndebug", cells=[cell], reason=reason, remedy=found.remedy)


def _one_sided(cells: Mapping[str, Facts], claims: Mapping[str, str | None]) -> Iterator[Gap]:
    """Yields a gap if asserts are the same in all cells.

    Cells that claim both sides and were built on one agree with each other, which shows nothing.
    """
    if {claims[cell] for cell in cells} != {"on", "off"}:
        return
    if any(found.partial or found.unanswered or found.broken for found in cells.values()):
        return
    if all(found.live == found.files for found in cells.values()):
        side, lacking = "on", "without"
    elif not any(found.live for found in cells.values()):
        side, lacking = "off", "with"
    else:
        return
    yield Gap(
        check="ndebug",
        cells=[cell for cell in cells if claims[cell] != side],
        reason=f"asserts are {side} in every file of every cell, so nothing was built {lacking} them",
        remedy="Leave NDEBUG to the build type, or set the project's own switch under `overrides`.",
    )


def _draft(case: str, failing: Mapping[str, Facts], passing: list[str]) -> Draft:
    wording, first = _CASES[case], next(iter(failing.values()))
    overrides = list({override.text: override for found in failing.values() for override in found.overrides}.values())
    placed = next((override for override in overrides if override.location), Override(text=""))
    parts = [Part(cell, name) for cell, found in failing.items() for name in found.against]
    files = sorted({part.name for part in parts})
    return Draft(
        kind="ndebug",
        key=(case,),
        title=wording.title.format(count=first.live if case == "on" else first.files - first.live, files=first.files),
        affected={cell: [] for cell in failing},
        passing=passing,
        # With asserts off in every file it cannot get worse, so a file that is added is nothing new.
        parts=[] if case == "off in all" else parts,
        location=placed.location,
        excerpt=placed.excerpt,
        severity=wording.severity,
        details=[f"Files: {some(files, _LISTED)}", *(override.text for override in overrides[:_LISTED])],
        remedy=wording.remedy,
    )


def judge(facts: Mapping[str, Any], results: Sequence[CellResult], spec: Spec) -> Judgement:
    cells = {cell: Facts.model_validate(data) for cell, data in facts.items()}
    claims = {result.id: result.settings.get("asserts") for result in results}
    cases: dict[str, dict[str, Facts]] = {}
    for cell, found in cells.items():
        if found.against:
            cases.setdefault(_case(found, claims[cell]), {})[cell] = found
    drafts = []
    for case, failing in cases.items():
        passing = [cell for cell in cells if cell not in failing and not cells[cell].failure]
        drafts.append(_draft(case, failing, passing))
    return Judgement(drafts, gaps=[*_unanswered(cells, results), *_one_sided(cells, claims)])
