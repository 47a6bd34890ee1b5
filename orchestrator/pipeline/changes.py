"""`--since`: which files have changed, and which compilations they reach."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from orchestrator import git
from orchestrator.audits.headers import Headers
from orchestrator.audits.view import BuildView
from orchestrator.building.tree import BuildTree
from orchestrator.project import Project
from orchestrator.sources.changed_lines import ChangedLines, changed_lines, merge_base
from orchestrator.sources.files import CODE, suffix

_BUILD_CODE = (".cmake", ".in", "Presets.json")


class Change(NamedTuple):
    """What differs from where this branch left a commit."""

    files: frozenset[str] | None
    """Relative to the root. None if the change may reach every file."""
    lines: ChangedLines


Changed = Change | None
"""None without `--since`."""


def changed_since(project: Project, files: Sequence[str], ref: str) -> Change:
    return Change(_changed_files(project, files, ref), changed_lines(project.root, files, ref))


def _changed_files(project: Project, files: Sequence[str], ref: str) -> frozenset[str] | None:
    root = project.root
    base = merge_base(root, ref)
    names = git.paths(root, "diff", "--name-only", "--no-renames", "--relative", base)
    if not names and not git.git(root, "diff", "--quiet", "--relative", base).ok:
        raise git.GitError(f"git does not say which files have changed since '{ref}'")
    untracked = set(git.paths(root, "ls-files", "--others", "--exclude-standard")).intersection(files)
    paths = [root / name for name in [*names, *untracked]]
    for path in paths:
        # A folder is a submodule.
        if path.name.endswith((project.build_file, *_BUILD_CODE)) or path.is_dir() or path == project.file:
            return None
    return frozenset([*names, *untracked])


def _with_products(tree: BuildTree, changed: frozenset[str], read: set[str]) -> frozenset[str]:
    """Returns the changed files with what the build makes from them. `read` is all that compilations read."""
    generated = [path for path in read if path.startswith(f"{tree.build}/")]
    if not tree.recorded_includes and any(suffix(path) not in CODE for path in changed):
        return changed.union(generated, tree.made_from(changed))  # nothing says what a generator reads
    # A copy need not be a step of the build.
    names = {path.rpartition("/")[2] for path in changed}
    reached = changed.union(path for path in generated if path.rpartition("/")[2] in names)
    while True:
        # A generator may name what it reads only in a depfile.
        readers = [output for output, paths in tree.recorded_includes.items() if not reached.isdisjoint(paths)]
        if (made := tree.made_from([*reached, *readers])) <= reached:
            return reached
        reached |= made


def reached_by(change: Changed, view: BuildView) -> BuildView:
    """Returns the view with only the compilations that read a changed file, or may do so.

    They may where their headers are not known, through a module, and on the other side of an `#if`.
    """
    if change is None:
        return view
    view = replace(view, changed_lines=change.lines)
    if change.files is None:
        return view
    changed = frozenset(f"{view.workspace.root}/{name}" for name in change.files)
    if view.tree.may_configure_from(changed):
        return view
    read = set().union(*view.includes.values())
    changed = _with_products(view.tree, changed, read)
    if str(view.tree.build / "build.ninja") in changed:  # configuring reads one of them
        return view
    view = replace(view, changed=changed)
    touched = {path for path in read if path in changed or os.path.realpath(path) in changed}
    elsewhere = Headers(view).may_read(set(changed))
    units = []
    for unit in view.units:
        includes = view.includes[unit.output]
        if not includes or unit.modules.is_used or unit in elsewhere or touched.intersection(includes):
            units.append(unit)
    return replace(view, units=units, whole=view)
