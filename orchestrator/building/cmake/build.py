"""Builds a cell as far as it goes, and says what could not be built and why."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator import process
from orchestrator.building import ccache, tree_record
from orchestrator.building.cmake import ninja
from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.building.failures import disk_is_full, machine_gap, machine_trouble, step_failures, unexplained
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.logs import condense
from orchestrator.errors import UserError, nearest
from orchestrator.results.model import Failure, Gap


@dataclass(frozen=True)
class Built:
    """The outcome of building a cell."""

    failures: list[Failure] = field(default_factory=list)
    unbuilt: dict[str, set[int]] = field(default_factory=dict)
    """Each file that could not be made, with the indexes of the failures that are to blame."""
    stopped: bool = False
    """The build as a whole failed, so nothing in the tree can be trusted."""
    gaps: list[Gap] = field(default_factory=list)
    """The machine failed, so the cell has no result."""
    leaves_old_files: bool = False
    """A step that has now failed ran the project's own commands before, and what they wrote is still there."""
    compilations: int = 0
    shared: int = 0

    @property
    def ok(self) -> bool:
        return not (self.failures or self.gaps)

    @property
    def blocked(self) -> list[str]:
        failed = {output for failure in self.failures for output in failure.outputs}
        return sorted(self.unbuilt.keys() - failed)


def _ninja(
    workspace: CellWorkspace, targets: Sequence[str], log: Path, alone: bool
) -> tuple[process.Step, list[ninja.FailedStep]]:
    argv = [ninja.program(), "-f", workspace.manifest, "-k", "0", *(["-j", "1"] if alone else []), "--", *targets]
    cache = {"CCACHE_DISABLE": "1"} if alone else ccache.cache_environment(workspace)
    env = tree_record.watching(workspace, workspace.env | cache | workspace.pool.env)
    timeout = workspace.project.spec.timeouts.build
    with workspace.pool.slots():
        step = process.run(argv, cwd=workspace.build, env=env, log=log, timeout=timeout, pass_fds=workspace.pool.fds)
    if step.ok:
        return step, []
    with log.open(encoding="utf-8", errors="replace") as lines:
        return step, list(ninja.failed_steps(lines))


def _trouble(failed: Sequence[ninja.FailedStep]) -> str | None:
    reasons = (machine_trouble(step.output, process.Step(step.exit_code)) for step in failed)
    return next(filter(None, reasons), None)


def build(workspace: CellWorkspace, targets: Sequence[str], log_name: str = "build.log") -> Built:
    tree_record.unseal(workspace.build)
    built = _build(workspace, targets, workspace.logs / log_name)
    if not built.gaps:
        tree_record.note_accesses(workspace.build)
        tree_record.seal(workspace.build)
    return built


def _build(workspace: CellWorkspace, targets: Sequence[str], log: Path) -> Built:
    ccache.take_counts(workspace)  # those that an interrupted build left
    step, failed = _ninja(workspace, targets, log, alone=False)
    # ccache fails without a word when it cannot write.
    if _trouble(failed) or not all(step.output.strip() for step in failed):
        step, failed = _ninja(workspace, targets, log, alone=True)
    compilations, shared = ccache.take_counts(workspace)
    if step.ok:
        return Built(compilations=compilations, shared=shared)
    if disk_is_full(workspace):
        return Built(stopped=True, gaps=[machine_gap("the build", "the disk is full")])
    output = condense(log)
    if trouble := _trouble(failed) or machine_trouble("" if failed else output, step):
        return Built(stopped=True, gaps=[machine_gap("the build", trouble)])
    if step.timed_out:
        message = f"the build took longer than {workspace.project.spec.timeouts.build:g} s"
        return Built([unexplained(workspace, "timeout", message, output)], stopped=True)
    if not re.search(r"^ninja: (build stopped|error|fatal): .*\n", output, re.MULTILINE):
        trouble = f"ninja ended with status {step.exit_code} and did not say why"
        return Built(stopped=True, gaps=[machine_gap("the build", trouble)])
    tree = CMakeTree(workspace.build)
    if unknown := re.search(r"^ninja: error: unknown target '(.*?)'", output, re.MULTILINE):
        names = [target.name for target in tree.targets]
        raise UserError(f"{workspace.cell.id} has no target '{unknown[1]}'. {nearest(unknown[1], names)}")
    failures, unbuilt = _explain(workspace, tree.graph, failed)
    if fatal := re.search(r"^ninja: (?:error|fatal): (.*)", output, re.MULTILINE) if not failures else None:
        return Built([unexplained(workspace, "compile", fatal[1], output)], stopped=True)
    if not failures or "build.ninja" in unbuilt:
        return Built(failures or [unexplained(workspace, "compile", "ninja failed", output)], stopped=True)
    # An old binary would pass its tests, even from behind a script.
    removed = tree_record.remove_outputs(workspace.build, unbuilt)
    leaves_old_files = any(tree.graph.maker[output].is_custom for output in removed)
    return Built(failures, unbuilt, leaves_old_files=leaves_old_files, compilations=compilations, shared=shared)


def _explain(
    workspace: CellWorkspace, graph: ninja.Graph, failed: Sequence[ninja.FailedStep]
) -> tuple[list[Failure], dict[str, set[int]]]:
    edges = {" ".join(edge.outputs): edge for edge in graph.edges}
    by_site: dict[object, tuple[Failure, list[str]]] = {}
    # Sorted, so that the result does not depend on which step happened to finish first.
    for step in sorted(failed, key=lambda step: step.outputs):
        edge = edges.get(step.outputs) or graph.maker.get(step.outputs.partition(" ")[0])
        if not edge:
            continue  # a nested build's own line; the step that ran it failed too
        links = "_LINKER" in edge.rule
        for failure in step_failures(workspace, "link" if links else "compile", edge.outputs[0], step.output):
            key = failure.kind, failure.symbol or failure.location or failure.message
            by_site.setdefault(key, (failure, []))[1].extend(edge.outputs)
    failures: list[Failure] = []
    unbuilt: dict[str, set[int]] = {}
    for index, (failure, outputs) in enumerate(by_site.values()):
        names = sorted({workspace.locator.portable(output) for output in outputs})
        failures.append(failure.model_copy(update={"outputs": names}))
        for output in graph.made_from(outputs):
            if graph.maker[output].rule != "phony" and not output.startswith(f"{workspace.build}/"):
                unbuilt.setdefault(output, set()).add(index)
    return failures, unbuilt
