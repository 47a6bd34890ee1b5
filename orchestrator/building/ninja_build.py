"""Builds a ninja tree as far as it goes, and says what could not be built and why."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from orchestrator import process
from orchestrator.building import ccache, compiler_output, dependencies, inventory, ninja, reuse
from orchestrator.building.builder import Built
from orchestrator.building.failures import (
    disk_is_full,
    machine_gap,
    name_generator_inputs,
    silent_failure,
    step_failures,
    unlocated_failure,
)
from orchestrator.building.ninja_tree import NinjaTree
from orchestrator.building.undefined import trace_symbols
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.build_messages import undefined_symbols
from orchestrator.diagnostics.logs import condense
from orchestrator.diagnostics.messages import clean
from orchestrator.errors import NotCheckedError, UserError, nearest
from orchestrator.results.model import Failure
from orchestrator.results.out import Out
from orchestrator.toolchain.breakdowns import full_disk, machine_error

_LOG = "build.log"
_MOST_REBUILDS = 4
_NO_RULE = re.compile(r"^ninja: error: '(.*?)', needed by .* missing and no known rule", re.MULTILINE)


@dataclass(frozen=True)
class _Attempt:
    """One run of ninja."""

    step: process.Step
    failed: list[ninja.FailedStep]

    @property
    def error(self) -> NotCheckedError | None:
        """Why a build step failed, if the machine is to blame."""
        reasons = (machine_error(step.output, process.Step(step.exit_code)) for step in self.failed)
        return next(filter(None, reasons), None)


def _ninja(
    workspace: CellWorkspace,
    out: Out,
    read_tree: Callable[[], NinjaTree],
    arguments: Sequence[str],
    cache: Mapping[str, str],
) -> _Attempt:
    pool, log = workspace.pool, workspace.logs / _LOG
    argv = [ninja.program(), "-k", "0", *arguments]
    env = dependencies.logged_environment(workspace, out, {**workspace.env, **cache, **pool.env})
    run = partial(
        process.run, argv, cwd=workspace.build, env=env, log=log, timeout=workspace.timeouts.build, pass_fds=pool.fds
    )
    with pool.slots():
        step = compiler_output.recorded(run, workspace.build, log, read_tree)
    if step.ok:
        return _Attempt(step, [])
    with log.open(encoding="utf-8", errors="replace") as lines:
        return _Attempt(step, list(ninja.failed_steps(lines)))


def _cache_environment(workspace: CellWorkspace, out: Out, tree: NinjaTree) -> dict[str, str]:
    env = ccache.safety_variables(workspace, out, tree, tree.compilers)
    # A launcher of the user's keeps the user's settings.
    if tree.has_our_launcher:
        env |= ccache.sharing_variables(workspace, out, tree, tree.generates_code)
    return env


def build(workspace: CellWorkspace, out: Out, read_tree: Callable[[], NinjaTree], targets: Sequence[str]) -> Built:
    """Brings the targets up to date."""
    built = first = _build(workspace, out, read_tree, targets)
    has_generated = True
    for _ in range(_MOST_REBUILDS):
        if built.stopped or built.has_stale_files:
            return built
        tree = read_tree()
        if (stale := reuse.pop_stale_outputs(tree)) is None:
            break
        # ninja plans before it builds, so it misses a header that a step rewrites without declaring it.
        outdated = [*stale, *(tree.outdated_objects(targets) if built.ok and has_generated else [])]
        if not outdated:
            return built
        inventory.discard(workspace.build)
        inventory.remove_outputs(workspace.build, outdated)
        built, has_generated = _build(workspace, out, read_tree, targets), bool(stale)
        built = replace(built, compilations=first.compilations, shared=first.shared)
    return replace(built, has_stale_files=True)


def build_with_objects(
    workspace: CellWorkspace,
    out: Out,
    read_tree: Callable[[], NinjaTree],
    targets: Sequence[str],
    objects: Mapping[str, Path],
) -> Built:
    """Builds the targets with these files in place of the objects that they are named for."""
    return _build(workspace, out, read_tree, targets, ninja.write_manifest_with_objects(workspace.build, objects))


def _before_undeclared_file(workspace: CellWorkspace, graph: ninja.Graph) -> list[str]:
    """Lists the other inputs of the steps that need a file which ninja has just missed.

    make runs those first and then finds the file, so a project written for it need not say which of them makes it.
    """
    if not (missing := _NO_RULE.search(condense(workspace.logs / _LOG))):
        return []
    inputs = (name for edge in graph.edges if missing[1] in edge.inputs for name in edge.inputs)
    made = sorted({name for name in inputs if name in graph.producer})
    return [name for name in made if missing[1] not in graph.needed_for([name])]


def _build(
    workspace: CellWorkspace,
    out: Out,
    read_tree: Callable[[], NinjaTree],
    targets: Sequence[str],
    manifest: str = "build.ninja",
) -> Built:
    """Runs ninja, and records the tree. Another `manifest` must have the same graph."""
    inventory.discard(workspace.build)
    ccache.pop_counts(workspace)  # those that an interrupted build left
    arguments, cache = ["-f", manifest, "--", *targets], _cache_environment(workspace, out, read_tree())
    attempt, tried = _ninja(workspace, out, read_tree, arguments, cache), list[list[str]]()
    while not attempt.step.ok and (first := _before_undeclared_file(workspace, read_tree().graph)) not in ([], *tried):
        tried.append(first)
        if (attempt := _ninja(workspace, out, read_tree, ["-f", manifest, "--", *first], cache)).step.ok:
            attempt = _ninja(workspace, out, read_tree, arguments, cache)
    # ccache fails without a word when it cannot write.
    if attempt.error or not all(step.output.strip() for step in attempt.failed):
        attempt = _ninja(workspace, out, read_tree, ["-j", "1", *arguments], {"CCACHE_DISABLE": "1"})
    counts = ccache.pop_counts(workspace)
    built = Built() if attempt.step.ok else _failed_build(workspace, read_tree(), attempt)
    if not built.gaps:
        if (record := reuse.record_build(read_tree())) and record.has_stale_files:
            built = replace(built, has_stale_files=True)
        inventory.save(workspace.build)
    return built if built.stopped else replace(built, compilations=counts.compilations, shared=counts.hits)


def _machine_error(workspace: CellWorkspace, attempt: _Attempt, output: str) -> NotCheckedError | None:
    """Returns why the build failed, if the machine is to blame."""
    if disk_is_full(workspace):
        return full_disk()
    if error := attempt.error or machine_error("" if attempt.failed else output, attempt.step):
        return error
    if attempt.step.timed_out or re.search(r"^ninja: (build stopped|error|fatal): .*\n", output, re.MULTILINE):
        return None
    return silent_failure("ninja", attempt.step.exit_code)


def _failed_build(workspace: CellWorkspace, tree: NinjaTree, attempt: _Attempt) -> Built:
    output = condense(workspace.logs / _LOG)
    if error := _machine_error(workspace, attempt, output):
        return Built(stopped=True, gaps=[machine_gap("the build", error)])
    if attempt.step.timed_out:
        message = f"the build took longer than {workspace.timeouts.build:g} s"
        return Built([unlocated_failure(workspace, "timeout", message, output)], stopped=True)
    if unknown := re.search(r"^ninja: error: unknown target '(.*?)'", output, re.MULTILINE):
        names = [target.name for target in tree.targets]
        raise UserError(f"{workspace.cell.id} has no target '{unknown[1]}'. {nearest(unknown[1], names)}")
    built = _explain(workspace, tree.graph, attempt.failed)
    if not built.failures:
        fatal = re.search(r"^ninja: (?:error|fatal): (.*)", output, re.MULTILINE)
        message = fatal[1] if fatal else "ninja failed"
        return Built([unlocated_failure(workspace, "compile", message, output)], stopped=True)
    if "build.ninja" in built.unbuilt:
        return Built(built.failures, stopped=True)
    missing = {symbol for step in attempt.failed for symbol in undefined_symbols(clean(step.output))}
    trace_symbols(workspace, tree, built.failures, missing)
    name_generator_inputs(workspace, tree, built.failures)
    # An old binary would pass its tests, even from behind a script.
    removed = inventory.remove_outputs(workspace.build, built.unbuilt)
    return replace(built, has_stale_files=any(tree.graph.producer[output].is_custom for output in removed))


def _explain(workspace: CellWorkspace, graph: ninja.Graph, failed: Sequence[ninja.FailedStep]) -> Built:
    """Returns one failure for each error site, with the files that it keeps from being made."""
    edges = {" ".join(edge.outputs): edge for edge in graph.edges}
    by_site: dict[object, tuple[Failure, list[str]]] = {}
    # Sorted, so that the result does not depend on which step happened to finish first.
    for step in sorted(failed, key=lambda step: step.outputs):
        edge = edges.get(step.outputs) or graph.producer.get(step.outputs.partition(" ")[0])
        if not edge:
            continue  # a nested build's own line; the step that ran it failed too
        links = "_LINKER" in edge.rule
        for failure in step_failures(workspace, "link" if links else "compile", edge.outputs[0], step.output):
            key = failure.kind, failure.symbol or failure.location or failure.message
            by_site.setdefault(key, (failure, []))[1].extend(edge.outputs)
    failures: list[Failure] = []
    unbuilt: dict[str, set[int]] = {}
    for index, (failure, outputs) in enumerate(by_site.values()):
        failure.outputs = sorted({workspace.locator.portable(output) for output in outputs})
        failures.append(failure)
        for output in graph.made_from(outputs):
            if graph.producer[output].makes_files and not output.startswith(f"{workspace.build}/"):
                unbuilt.setdefault(output, set()).add(index)
    return Built(failures, unbuilt=unbuilt)
