"""Builds a cell as far as it goes, and says what could not be built and why."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator import process
from orchestrator.building import sharing
from orchestrator.building.bench import Bench
from orchestrator.building.diagnose import disk_is_full, machine_trouble, step_failures, unexplained
from orchestrator.errors import UserError, nearest
from orchestrator.model import Failure
from orchestrator.store.files import write_atomically
from orchestrator.tools import ninja
from orchestrator.tools.cmake import Tree
from orchestrator.tools.output import condense
from orchestrator.tools.sources import read_text, stamp

TIMES = "buildparity-times.json"


@dataclass(frozen=True)
class Built:
    failures: list[Failure] = field(default_factory=list)
    unbuilt: dict[str, set[int]] = field(default_factory=dict)
    """Each file that could not be made, with the indexes of the failures that are to blame."""
    stopped: bool = False
    """The build as a whole failed, so nothing in the tree can be trusted."""
    problems: list[str] = field(default_factory=list)
    compilations: int = 0
    shared: int = 0

    @property
    def ok(self) -> bool:
        return not (self.failures or self.problems)

    @property
    def blocked(self) -> list[str]:
        failed = {output for failure in self.failures for output in failure.outputs}
        return sorted(self.unbuilt.keys() - failed)


def _ninja(bench: Bench, targets: Sequence[str], log: Path, alone: bool) -> tuple[process.Step, list[ninja.FailedStep]]:
    argv = [ninja.program(), "-f", bench.manifest, "-k", "0", *(["-j", "1"] if alone else []), "--", *targets]
    env = bench.env | ({"CCACHE_DISABLE": "1"} if alone else sharing.cache_environment(bench)) | bench.pool.env
    timeout = bench.project.spec.timeouts.build
    with bench.pool.slots():
        step = process.run(argv, cwd=bench.build, env=env, log=log, timeout=timeout, pass_fds=bench.pool.fds)
    if step.ok:
        return step, []
    with log.open(encoding="utf-8", errors="replace") as lines:
        return step, list(ninja.failed_steps(lines))


def _drop_objects_of_backdated_files(bench: Bench) -> None:
    """ninja overlooks a file that was replaced by an older one, as when a backup is moved back."""
    record = bench.build / TIMES
    times = {path: (stamp(path) or (0, 0))[0] for name in bench.files if (path := f"{bench.project.root}/{name}")}
    text, earlier = json.dumps(times), read_text(record)
    if text == earlier:
        return
    if earlier:
        before, last_build = json.loads(earlier), (stamp(bench.build / ".ninja_log") or (0, 0))[0]
        backdated = {os.path.normpath(path) for path, time in times.items() if before.get(path) != time <= last_build}
        for output, paths in Tree(bench.build).recorded_includes.items() if backdated else ():
            if not backdated.isdisjoint(paths):
                _remove_stale(bench, [output])
    write_atomically(record, text)


def _trouble(failed: Sequence[ninja.FailedStep]) -> str | None:
    reasons = (machine_trouble(step.output, process.Step(step.exit_code)) for step in failed)
    return next(filter(None, reasons), None)


def build(bench: Bench, targets: Sequence[str], log_name: str = "build.log") -> Built:
    log = bench.logs / log_name
    _drop_objects_of_backdated_files(bench)
    sharing.take_counts(bench)  # those that an interrupted build left
    step, failed = _ninja(bench, targets, log, alone=False)
    # ccache fails without a word when it cannot write.
    if _trouble(failed) or not all(step.output.strip() for step in failed):
        step, failed = _ninja(bench, targets, log, alone=True)
    compilations, shared = sharing.take_counts(bench)
    if step.ok:
        return Built(compilations=compilations, shared=shared)
    if disk_is_full(bench):
        return Built(stopped=True, problems=["the build failed because the disk is full"])
    output = condense(log)
    if trouble := _trouble(failed) or machine_trouble("" if failed else output, step):
        return Built(stopped=True, problems=[f"the build failed because {trouble}"])
    if step.timed_out:
        message = f"the build took longer than {bench.project.spec.timeouts.build:g} s"
        return Built([unexplained(bench, "timeout", message, output)], stopped=True)
    tree = Tree(bench.build)
    if unknown := re.search(r"^ninja: error: unknown target '(.*?)'", output, re.MULTILINE):
        names = [target.name for target in tree.targets]
        raise UserError(f"{bench.cell.id} has no target '{unknown[1]}'. {nearest(unknown[1], names)}")
    failures, unbuilt = _explain(bench, tree.graph, failed)
    if fatal := re.search(r"^ninja: (?:error|fatal): (.*)", output, re.MULTILINE) if not failures else None:
        return Built([unexplained(bench, "compile", fatal[1], output)], stopped=True)
    if not failures or "build.ninja" in unbuilt:
        return Built(failures or [unexplained(bench, "compile", "ninja failed", output)], stopped=True)
    _remove_stale(bench, unbuilt)
    return Built(failures, unbuilt, compilations=compilations, shared=shared)


def _explain(
    bench: Bench, graph: ninja.Graph, failed: Sequence[ninja.FailedStep]
) -> tuple[list[Failure], dict[str, set[int]]]:
    edges = {" ".join(edge.outputs): edge for edge in graph.edges}
    by_site: dict[object, tuple[Failure, list[str]]] = {}
    # Sorted, so that the result does not depend on which step happened to finish first.
    for step in sorted(failed, key=lambda step: step.outputs):
        edge = edges.get(step.outputs) or graph.maker.get(step.outputs.partition(" ")[0])
        if not edge:
            continue  # a nested build's own line; the step that ran it failed too
        links = "_LINKER" in edge.rule
        for failure in step_failures(bench, "link" if links else "compile", edge.outputs[0], step.output):
            key = failure.kind, failure.symbol or failure.location or failure.message
            by_site.setdefault(key, (failure, []))[1].extend(edge.outputs)
    failures: list[Failure] = []
    unbuilt: dict[str, set[int]] = {}
    for index, (failure, outputs) in enumerate(by_site.values()):
        names = sorted({bench.locator.portable(output) for output in outputs})
        failures.append(failure.model_copy(update={"outputs": names}))
        for output in graph.made_from(outputs):
            if graph.maker[output].rule != "phony" and not output.startswith(f"{bench.build}/"):
                unbuilt.setdefault(output, set()).add(index)
    return failures, unbuilt


def _remove_stale(bench: Bench, outputs: Iterable[str]) -> None:
    """An old binary would pass its tests, even from behind a script."""
    for output in outputs:
        path = bench.build / output
        if path.parent.resolve().is_relative_to(bench.build) and (path.is_symlink() or path.is_file()):
            path.unlink()
