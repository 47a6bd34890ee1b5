"""Proposes to measure the reach of asserts where a second build costs little."""

from __future__ import annotations

from orchestrator.init.proposal import Entry, Proposal
from orchestrator.matrix.reach import SMALL_BUILD
from orchestrator.project import Project
from orchestrator.sources.files import COMPILED, suffix

_PURPOSE = "Finds the asserts that no test evaluates, for one more build and run of the tests."


def source_file_count(project: Project) -> int:
    paths = (project.root / name for name in project.snapshot().names if suffix(name) in COMPILED)
    return sum(path.is_relative_to(project.source) for path in paths)


def propose_reach(project: Project, proposal: Proposal) -> None:
    size = proposal.compilations or source_file_count(project)
    if not proposal.has_tests:
        proposal.reach = Entry("on", f"{_PURPOSE} It needs tests.", verified=False)
    elif size > SMALL_BUILD:
        proposal.reach = Entry("on", f"{_PURPOSE} Left off, as this build has about {size:,} files.", verified=False)
    else:
        proposal.reach = Entry("on", _PURPOSE)
