"""`--since`: which files have changed, and which compilations they reach."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from orchestrator import git
from orchestrator.audits.context import AuditContext
from orchestrator.project import Project
from orchestrator.sources.changed_lines import merge_base

Changed = frozenset[str] | None
"""The changed files, relative to the root. None if the change may reach every file."""
_BUILD_CODE = (".cmake", ".in", "Presets.json")


def changed_since(project: Project, files: Sequence[str], ref: str) -> Changed:
    """The files that differ from where this branch left `ref`."""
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


def reached_by(changed: Changed, context: AuditContext) -> AuditContext:
    """The context with only the compilations that read a changed file, or may do so.

    They may where their headers are not known, and through a module.
    """
    if changed is None:
        return context
    changed = frozenset(f"{context.workspace.root}/{name}" for name in changed)
    if context.tree.may_configure_from(changed):
        return context
    changed |= context.tree.made_from(changed)
    context = replace(context, changed=changed)
    read = set().union(*context.includes.values())
    touched = {path for path in read if path in changed or os.path.realpath(path) in changed}
    units = []
    for unit in context.units:
        includes = context.includes[unit.output]
        if not includes or unit.modules.is_used or touched.intersection(includes):
            units.append(unit)
    return replace(context, units=units, whole=context)
