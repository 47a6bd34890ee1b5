"""Inspects a project, from its folder to a proposal for its matrix."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from orchestrator import git, owned
from orchestrator.building.registry import BUILDERS, COMMANDS
from orchestrator.errors import NoVerdictError, UserError
from orchestrator.init import (
    anywhere,
    assert_macros,
    build_types,
    given,
    package_managers,
    remedies,
    shortcuts,
    switches,
    team_presets,
)
from orchestrator.init.assert_hints import Hints
from orchestrator.init.assert_switches import turn_asserts_on, untried
from orchestrator.init.commands import inspect_makefiles
from orchestrator.init.cost import propose_pull_request_set, propose_reach, source_file_count
from orchestrator.init.cross import foreign_target
from orchestrator.init.installed import installed_by_cmake, public_headers
from orchestrator.init.meson import inspect_meson
from orchestrator.init.pip import inspect_package
from orchestrator.init.proposal import Entry, Proposal
from orchestrator.init.suites import find_suites
from orchestrator.init.toolchain_files import find_toolchain_file
from orchestrator.init.trials import Trials
from orchestrator.init.wrapped_trials import WrappedTrials, with_build_arguments
from orchestrator.matrix.cells import variable_name
from orchestrator.matrix.config import Spec
from orchestrator.matrix.expand import expand
from orchestrator.project import Project
from orchestrator.results.out import Out


def _project(matrix: Path, source: Path, out: Out, proposal: Proposal) -> Project:
    folder, builder = matrix.parent, BUILDERS[proposal.builder]
    build_file = builder.top_file(source) or builder.build_file
    if source != folder:
        proposal.keys["source"] = Entry(os.path.relpath(source, folder), f"The folder of the top {build_file}.")
    root = git.top_level(source)
    if not (root / ".git").exists() and folder in source.parents:
        proposal.keys["root"] = Entry(".", "What counts as the project's own code.")
        root = folder
    return Project(Spec(), matrix, source, root, out, expand(Spec()), proposal.builder, build_file)


def _review_given(trials: Trials, proposal: Proposal) -> None:
    """Records the packages that the environment led to, and points out a variable that may be misspelled."""
    for name, entry in given.packages_from_environment(trials.adopted.tree.variables, os.environ).items():
        if name not in trials.given:
            proposal.cmake.setdefault(name, entry)
    unused = trials.given.intersection(trials.adopted.stages.configured.unused)
    for key, entry in proposal.cmake.items():
        if variable_name(key) in unused:
            remark = f"{entry.remark} CMake says that the project does not use it."
            # Nobody asked for one from the environment, and each run would warn of it.
            proposal.cmake[key] = Entry(entry.value, remark, verified=variable_name(key) != given.PREFIX_PATH)


def _find_suites_and_audits(trials: Trials, proposal: Proposal, hints: Hints) -> None:
    """Adds the project's suites and audits to the proposal, once its switches are set."""
    cells, trial = proposal.cells(), trials.adopted
    proposal.suites = find_suites(trials, cells)
    for suite in proposal.suites:
        if proposal.has_test_presets and suite.value["runner"] == "ctest":
            suite.value["test_preset"] = "on"
    proposal.compilations, proposal.target = len(trial.tree.units), foreign_target(trial.tree, trial.workspace)
    proposal.public_headers = public_headers(installed_by_cmake(trial), trial, trials.any_of(cells[-1]))
    if wanted := assert_macros.candidates(trials.project, hints):
        assert_macros.propose(wanted, list(map(trials.of_cell, cells)), proposal)


def _mention_package_managers(trials: Trials, proposal: Proposal) -> None:
    if package_managers.is_used(trials.adopted):
        return
    unused = package_managers.unused(trials, configures=not proposal.error)
    proposal.keys, proposal.cmake = unused.keys | proposal.keys, unused.cmake | proposal.cmake


def _inspect_cmake(project: Project, proposal: Proposal, folder: Path, announce: Callable[[str], None]) -> None:
    settings = {name: entry.value for name, entry in proposal.cmake.items() if entry.verified}
    trials = Trials(project, folder, settings, announce)
    remedies.make_it_configure(trials, proposal)
    if not proposal.error:
        find_toolchain_file(trials, proposal)
        needed = set(proposal.cmake)
        switches.turn_tests_on(trials, proposal)
        if proposal.presets:
            added = [name for name, entry in proposal.cmake.items() if entry.verified and name not in needed]
            team_presets.spare_own_variables(trials, proposal, added)
    _mention_package_managers(trials, proposal)
    if proposal.error:
        return
    _review_given(trials, proposal)
    switches.find_assertions_option(trials, proposal)
    switches.find_abi_option(trials, proposal)
    if proposal.presets:
        team_presets.drop_broken(trials, proposal)
    else:
        build_types.leave_out_rejected(trials, proposal)
    hints = Hints(project)
    turn_asserts_on(trials, proposal, hints)
    _find_suites_and_audits(trials, proposal, hints)
    team_presets.add_broken(proposal)


def _try_wrapped(project: Project, proposal: Proposal, folder: Path, announce: Callable[[str], None]) -> None:
    """Builds a pip, Make or Autotools project, but only if its asserts seem to have a switch of their own."""
    hints = Hints(project)
    if proposal.error or not hints.may_have_switch:
        return
    if source_file_count(project) >= shortcuts.LARGE:
        proposal.overrides.append(untried("each trial would be a whole build of this large project."))
        return
    try:
        trials = WrappedTrials(project, folder, proposal, announce)
    except (NoVerdictError, UserError) as error:
        proposal.overrides.append(untried(f"a trial broke down: {error}"))
        return
    if not trials.adopted.tree.units:
        proposal.overrides.append(untried(f"a trial compiled nothing. {trials.adopted.error}"))
    turn_asserts_on(trials, proposal, hints)
    if any(cell.build_args for cell in proposal.cells()):
        proposal.suites = [Entry(with_build_arguments(suite.value), suite.remark) for suite in proposal.suites]


def inspect(
    matrix: Path,
    source: Path,
    builder: str,
    out: Out,
    variables: Mapping[str, str],
    announce: Callable[[str], None],
) -> Proposal:
    """Inspects a project, and returns a matrix for it. The paths are absolute. Only the trials' logs are kept."""
    proposal = Proposal(
        builder=builder, cmake=given.given_variables(variables, os.environ if builder == "cmake" else {})
    )
    project = _project(matrix, source, out, proposal)
    out.prepare()
    with out.lock("init"):
        folder = owned.empty(out.cache("init"))
        try:
            if builder == "pip":
                inspect_package(project, proposal)
                _try_wrapped(project, proposal, folder, announce)
            elif builder == COMMANDS:
                inspect_makefiles(project, proposal)
                _try_wrapped(project, proposal, folder, announce)
            elif builder == "meson":
                inspect_meson(project, proposal, folder, announce)
            else:
                _inspect_cmake(project, proposal, folder, announce)
        finally:
            for tree in list(filter(owned.is_marked, folder.glob("*/*/"))):
                owned.remove(tree)
    proposal.written = sorted(os.path.relpath(path, project.root) for path in project.writes().files)
    propose_reach(project, proposal)
    propose_pull_request_set(project, proposal)
    anywhere.propose_ci(project, proposal)
    anywhere.remove_paths_of_checkout(project, proposal)
    return proposal
