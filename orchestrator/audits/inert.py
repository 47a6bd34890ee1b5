"""Does each setting of the matrix change anything? One that does not is usually a typo."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from orchestrator.audits.asserts.index import AssertIndex
from orchestrator.audits.view import BuildView, CellView, Collected
from orchestrator.building.tree import BuildTree
from orchestrator.digests import digest
from orchestrator.findings.drafts import Draft, Judgement
from orchestrator.matrix.cells import DERIVED, variable_name
from orchestrator.matrix.config import Spec
from orchestrator.results.model import CellResult, Gap, Record, Settings


class Facts(Record):
    """What a cell's settings have changed."""

    effect: str
    """A digest of the cell's commands, generated files, environment and tests."""
    used: list[str]
    unused: dict[str, str]
    """The variables that the build system ignored, each with the nearest one that it knows, if any."""
    partial: bool = False
    """The builder does not say what it generated, so `effect` has only the compile commands of that."""
    ignoring: str = BuildTree.ignoring


def _compile_commands(view: CellView) -> list[str]:
    return sorted(view.workspace.locator.portable(unit.command) for unit in view.units)


def collect(view: BuildView, asserts: AssertIndex) -> Collected:
    cell, unused = view.workspace.cell, view.configured.unused
    suites = [suite.model_dump_json().replace("{cell}", cell.id) for suite in cell.suites]
    known = [name for name in view.tree.variables if name not in unused] if unused else []
    generated = view.configured.generated
    env = {name: view.workspace.locator.portable(value) for name, value in cell.env.items()}
    facts = Facts(
        effect=digest([generated or _compile_commands(view), env, suites]),
        partial=not generated,
        ignoring=view.tree.ignoring,
        used=[name for name in [*map(variable_name, cell.cmake), *cell.options] if name not in unused],
        unused={name: next(iter(difflib.get_close_matches(name, known, 1, 0.8)), "") for name in unused},
    )
    return Collected(facts.model_dump())


def _ignored_variables(cells: Mapping[str, Facts]) -> Iterator[Draft]:
    """Yields a draft for each variable that no cell reads. A variable that only some cells read is no typo."""
    used = {name for facts in cells.values() for name in facts.used}
    ignored = {name: near for facts in cells.values() for name, near in facts.unused.items() if name not in used}
    for name, near in ignored.items():
        affected: dict[str, list[str]] = {cell: [] for cell, facts in cells.items() if name in facts.unused}
        remedy = f"Did you mean {near}?" if near else "Check its spelling, or take it out of the matrix."
        title = f"{cells[next(iter(affected))].ignoring} {name}"
        yield Draft("inert-setting", ("variable", name), title, affected, [], remedy=remedy)


def _variables_of(axis: str, spec: Spec) -> set[str]:
    if axis == "abi_checks" and spec.abi_checks and spec.abi_checks.option:
        return {variable_name(spec.abi_checks.option)}
    overlays = spec.axes.get(axis, {}).values()
    return {variable_name(name) for overlay in overlays for name in [*overlay.cmake, *overlay.options]}


def _groups_along(axis: str, settings: Mapping[str, Settings]) -> list[list[str]]:
    """Returns the groups of two or more cells that differ in this axis alone."""
    groups: dict[object, list[str]] = {}
    for cell, values in settings.items():
        others = tuple((name, value) for name, value in values.items() if name != axis)
        groups.setdefault(others, []).append(cell)
    return [group for group in groups.values() if len(group) > 1]


def _judge_axis(axis: str, groups: Sequence[Sequence[str]], cells: Mapping[str, Facts], spec: Spec) -> Judgement:
    if not groups or any(len({cells[cell].effect for cell in group}) > 1 for group in groups):
        return Judgement()
    compared = [cell for group in groups for cell in group]
    if any(cells[cell].partial for cell in compared):
        reason = f"the axis `{axis}` changes no compile command, and the builder does not say what else it changes"
        return Judgement(gaps=[Gap(check="inert-setting", cells=compared, reason=reason, blocks=False)])
    variables = sorted(_variables_of(axis, spec))
    draft = Draft(
        kind="inert-setting",
        key=("axis", axis),
        title=f"The axis `{axis}` changes no command, generated file, environment or test",
        affected={cell: [] for cell in compared},
        passing=[],
        details=[f"It sets {', '.join(variables)}"] if variables else [],
        remedy="Its cells repeat each other's work. Check the names and values that it sets.",
    )
    return Judgement([draft])


def judge(facts: Mapping[str, Any], results: Sequence[CellResult], spec: Spec) -> Judgement:
    cells = {cell: Facts.model_validate(data) for cell, data in facts.items()}
    judgement = Judgement(list(_ignored_variables(cells)))
    reported = {draft.key[1] for draft in judgement.drafts}
    settings = {result.id: result.settings for result in results if result.id in cells}
    for axis in next(iter(settings.values())):
        if axis not in ("build_type", *DERIVED) and reported.isdisjoint(_variables_of(axis, spec)):
            judgement.extend(_judge_axis(axis, _groups_along(axis, settings), cells, spec))
    return judgement
