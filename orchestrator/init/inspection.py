"""Inspects a project, from its folder to a proposal for its matrix."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from orchestrator import git
from orchestrator.errors import UserError
from orchestrator.init import assert_macros, given, remedies, switches
from orchestrator.init.installed import public_headers
from orchestrator.init.proposal import Entry, Proposal
from orchestrator.init.suites import find_suites
from orchestrator.init.trials import Trials
from orchestrator.matrix.cells import variable_name
from orchestrator.matrix.config import Spec
from orchestrator.matrix.expand import expand
from orchestrator.project import Project
from orchestrator.results import files
from orchestrator.results.out import Out
from orchestrator.sources.files import read_text
from orchestrator.text import some

_CLIENT = re.compile(r"(^|/)(contrib|examples?|samples?|tests?|docs?|third.?party|vendor|extern(al)?|deps)(/|$)")


def find_source(folder: Path) -> Path:
    """The folder of the top CMakeLists.txt. Some projects keep it further down, as in `build/cmake`."""
    if (folder / "CMakeLists.txt").is_file():
        return folder
    for pattern in ("[!.]*/CMakeLists.txt", "[!.]*/[!.]*/CMakeLists.txt"):
        lists = (file for file in folder.glob(pattern) if re.search(r"(?im)^[ \t]*project *\(", read_text(file)))
        found = sorted(file.parent for file in lists if not _CLIENT.search(str(file.parent.relative_to(folder))))
        if len(found) == 1:
            return found[0]
        if found:
            choices = some([str(path.relative_to(folder)) for path in found], 8)
            raise UserError(f"{folder} holds several CMake projects: {choices}. Name one with --source.")
    raise UserError(f"{folder} has no CMakeLists.txt. Name the project's folder with --source.")


def _project(matrix: Path, source: Path, out: Out, proposal: Proposal) -> Project:
    folder = matrix.parent
    if source != folder:
        proposal.keys["source"] = Entry(os.path.relpath(source, folder), "The folder of the top CMakeLists.txt.")
    root = git.top_level(source)
    if not (root / ".git").exists() and folder in source.parents:
        proposal.keys["root"] = Entry(".", "What counts as the project's own code.")
        root = folder
    return Project(Spec(), matrix, source, root, out, expand(Spec()))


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


def _find_suites_and_audits(trials: Trials, proposal: Proposal) -> None:
    """What the project has, once its switches are set."""
    cells = expand(Spec.model_validate({"overrides": [entry.value for entry in proposal.overrides if entry.verified]}))
    proposal.suites = find_suites(trials, cells)
    proposal.public_headers = public_headers(trials.adopted, trials.any_of(cells[-1]))
    if wanted := assert_macros.candidates(trials.adopted):
        assert_macros.propose(wanted, list(map(trials.of_cell, cells)), proposal)


def inspect(
    matrix: Path, source: Path, out: Out, variables: Mapping[str, str], announce: Callable[[str], None]
) -> Proposal:
    """The paths are absolute. Of the trial trees, only the logs are left."""
    proposal = Proposal(cmake=given.given_variables(variables, os.environ))
    project = _project(matrix, source, out, proposal)
    out.prepare()
    with out.lock("init"):
        folder = files.empty(out.cache("init"))
        try:
            settings = {name: entry.value for name, entry in proposal.cmake.items() if entry.verified}
            trials = Trials(project, folder, settings, announce)
            remedies.make_it_configure(trials, proposal)
            if not proposal.error:
                switches.turn_tests_on(trials, proposal)
                _review_given(trials, proposal)
                switches.find_assertions_option(trials, proposal)
                switches.find_abi_option(trials, proposal)
                _find_suites_and_audits(trials, proposal)
        finally:
            for tree in list(folder.glob("*/*/")):
                files.remove(tree)
    return proposal
