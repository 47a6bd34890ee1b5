"""Explains failures that come from files which git ignores: a copy lacks them, and in place they may hide others."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from orchestrator.building.tree import BuildTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.project import Project
from orchestrator.results.model import Failure, Gap
from orchestrator.store.stamps import content_hash
from orchestrator.text import some
from orchestrator.toolchain.commands import CompileCommand, search_folders

_IS_MISSING = re.compile(
    r"no such file|not found|no (rule to make|makefile)|does not exist|not an existing|FileNotFound|No module named"
    r"|(cannot|can't|could not|couldn't|unable to|failed to) (find|open|read|load|stat)",
    re.IGNORECASE,
)
_NAME = re.compile(r"[\w+][\w.+-]*[\w+]")
_LINES_OF_A_MESSAGE = 4


def _missed_names(failure: Failure) -> set[str]:
    """Returns the file names, in lower case, in the messages that say that something is missing."""
    lines = f"{failure.message}\n{failure.output}".lower().split("\n")
    starts = (index for index, line in enumerate(lines) if _IS_MISSING.search(line))
    text = "\n".join(line for start in starts for line in lines[start : start + _LINES_OF_A_MESSAGE])
    libraries = (
        f"lib{name}{ending}" for name in re.findall(r"find -l(\S+?):?(?:\s|$)", text) for ending in (".a", ".so")
    )
    return {*_NAME.findall(text), *libraries}


def _left_out(project: Project, copy: Path) -> dict[str, list[str]]:
    """Returns the ignored files and folders that a copy of the root lacks, by their last name in lower case."""
    sources, found = project.snapshot(), defaultdict(list)
    listing, written = sources.listing, project.writes().files
    for path in [*listing.files, *listing.folders, *listing.skipped]:
        name = listing.name(path, project.root)
        is_ours = path in written or Path(path).is_relative_to(project.out.path) or name.startswith("../")
        if name not in sources.names and not is_ours and os.path.lexists(path) and not os.path.lexists(copy / name):
            found[name.rpartition("/")[2].lower()].append(name)
    return found


def _advice(project: Project, names: Collection[str]) -> str:
    paths = sorted(os.path.relpath(project.root / name, project.folder) for name in names)
    advice = f"Git ignores {some(paths, 3)}, so the cell's copy of the sources lacks it. If it is needed,"
    if any(name.rpartition("/")[2] == "configure" for name in names):
        return f"{advice} make it in the `configure` command, as with `autoreconf -i && ./configure`, or use `keep`."
    return f"{advice} have the build make it, or list it or its folder under `keep` in the matrix."


def explain_missing(project: Project, copy: Path, failures: Iterable[Failure]) -> list[str]:
    """Adds advice to each failure that a missing, ignored file caused. Returns that advice."""
    missed = [(failure, names) for failure in failures if (names := _missed_names(failure))]
    left_out = _left_out(project, copy) if missed else {}
    sentences = []
    for failure, names in missed:
        if wanted := [path for name in names & left_out.keys() for path in left_out[name]]:
            sentences.append(_advice(project, wanted))
            failure.details = list(dict.fromkeys([*failure.details, sentences[-1]]))
    return sentences


def _hidden_by(path: str, generated: Sequence[Path], unit: CompileCommand, reads: Collection[str]) -> bool:
    """Returns whether a unit read this file under a name by which it would otherwise find a generated one."""
    folders = [Path(os.path.normpath(folder)) for folder in search_folders(unit)]
    for other in generated:
        names = (other.relative_to(folder) for folder in folders if other.is_relative_to(folder))
        if str(other) not in reads and any(path.endswith(f"/{name}") for name in names):
            return content_hash(other) != content_hash(path)
    return False


def _hiding_files(
    workspace: CellWorkspace, includes: Mapping[str, list[str]], tree: BuildTree, units: Sequence[CompileCommand]
) -> Iterator[str]:
    generated = defaultdict(list)
    for file in tree.generated_files():
        generated[file.name].append(file)
    read = (path for path in set().union(*includes.values()) if path.rpartition("/")[2] in generated)
    for path in read:
        if path.startswith(f"{workspace.root}/") and not path.startswith(f"{workspace.build}/"):
            readers = (unit for unit in units if path in includes.get(unit.output, ()))
            if any(_hidden_by(path, generated[Path(path).name], unit, includes[unit.output]) for unit in readers):
                yield path.removeprefix(f"{workspace.root}/")


def hiding_gaps(
    project: Project,
    workspace: CellWorkspace,
    includes: Mapping[str, list[str]],
    tree: BuildTree,
    units: Sequence[CompileCommand],
) -> list[Gap]:
    """Returns a gap for files of the user's own build that were compiled in place of the cell's generated ones."""
    if workspace.originals or not (names := sorted(_hiding_files(workspace, includes, tree, units))):
        return []
    tracked = project.snapshot().tracked
    # Outside git, only a build among the sources tells that such a file is not the project's own.
    if not (tracked or (project.source / "CMakeCache.txt").exists()):
        return []
    if not (names := [name for name in names if name not in tracked]):
        return []
    reason = f"{some(names, 3)} is no part of a new checkout, and hides the file of that name which the cell generates"
    return [Gap(check="build", reason=reason, remedy="Remove it. A build among the sources may have left it there.")]
