"""Proposes what depends on the size of a build: reach for a small one, and fewer cells for a large one."""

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
    elif proposal.target and "linux" not in proposal.target:
        proposal.reach = Entry("on", f"{_PURPOSE} It does not work for {proposal.target}.", verified=False)
    elif size > SMALL_BUILD:
        proposal.reach = Entry("on", f"{_PURPOSE} Left off, as this build has about {size:,} files.", verified=False)
    else:
        proposal.reach = Entry("on", _PURPOSE)


def propose_pull_request_set(project: Project, proposal: Proposal) -> None:
    """Proposes two cells that differ in their asserts alone, if a build is large."""
    size, cells = proposal.compilations or source_file_count(project), proposal.cells()
    abi_checks = proposal.keys.get("abi_checks")
    has_abi_axis = bool(abi_checks and abi_checks.verified)
    number = len(cells) * (2 if has_abi_axis else 1)
    if proposal.error or size <= SMALL_BUILD or number <= 2:
        return
    names = [cell.id for cell in cells]
    pair = ["RelWithDebInfo", "RelWithAsserts"] if "RelWithDebInfo" in names and not proposal.presets else names[:2]
    selectors: list[dict[str, object]] = [{"build_type": pair}]
    if has_abi_axis:
        selectors = [{"build_type": name, "abi_checks": side} for name, side in zip(pair, ("off", "on"), strict=False)]
    cost = (
        f"The whole matrix is {number} builds of about {size:,} files, or {number * size:,} compilations. "
        f"Pull requests and `--set pull_request` take two of them, or {2 * size:,}."
    )
    proposal.keys["sets"] = Entry({"pull_request": selectors}, cost)
    proposal.remarks.append(cost)
