"""Decides whether a tree may be reused: only if its record shows that a new one would be the same.

A ninja tree is also reused after an edit to a file that only the compiler read, or that the build never looked at.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path

from orchestrator import owned
from orchestrator.building import inventory
from orchestrator.building.dependencies import record_accesses, record_compilers, record_headers
from orchestrator.building.environment import read_by_tools, variable_hashes
from orchestrator.building.ninja_tree import NinjaTree
from orchestrator.building.preloads import CACHE_VARIABLE
from orchestrator.building.tree_record import Configuration, TreeRecord, invalidate, load, register_listing, save
from orchestrator.building.workspace import CellWorkspace
from orchestrator.digests import digest, package_digest
from orchestrator.project import Project
from orchestrator.sources.files import read_text, size_of
from orchestrator.sources.listing import LINK, Listing
from orchestrator.store.stamps import content_hash, stamp
from orchestrator.toolchain.compiler import detect

_LARGEST_SCRIPT = 1 << 20
_CMAKE_TAKES_SIZE_OR_TIME = re.compile(r"\bfile\s*\(\s*(SIZE|TIMESTAMP)\b|\bIS_NEWER_THAN\b", re.IGNORECASE)


def recipe_hash(project: Project, *parts: object) -> str:
    """Hashes how a tree is made. A change to buildparity's code, or `--fresh`, invalidates every tree."""
    return digest([package_digest(), project.out.generation, project.spec.prepare, *parts])


def start_new_tree(project: Project, workspace: CellWorkspace, recipe: str, env: Mapping[str, str]) -> TreeRecord:
    """Empties a tree, and records what it is about to be made from."""
    invalidate(workspace.build)  # in case emptying it is cut short
    owned.empty(workspace.build)
    caches = [Path(env[name]) for name in (CACHE_VARIABLE, "CCACHE_DIR", "SCCACHE_DIR") if env.get(name)]
    own = [workspace.folder, *(project.out.path / name for name in ("cells", "cache", "locks")), *caches]
    record = TreeRecord(
        recipe=recipe,
        env=variable_hashes(env),
        began_ns=time.time_ns(),
        sources=project.list_files(),
        own_folders=[f"{os.path.realpath(folder)}/" for folder in own],
    )
    save(workspace.build, record)
    return record


def record_configuration(tree: NinjaTree, configuration: Configuration, env: Mapping[str, str]) -> None:
    """Records the outcome of configuring, and all that it read."""
    if record := record_accesses(tree.build):
        record.configuration = configuration
        record.inputs = {os.path.realpath(path) for path in tree.inputs}
        record.compiled.clear()  # by feature checks
        record_compilers(record, tree.units, env)
        save(tree.build, record)


def record_build(tree: NinjaTree) -> TreeRecord | None:
    """Records all that the build read, and returns the tree's record."""
    if record := record_accesses(tree.build):
        record_headers(record, tree.recorded_includes)
        save(tree.build, record)
    return record


def pop_stale_outputs(tree: NinjaTree) -> list[str] | None:
    """Lists the outputs of the steps that did not run again, although a file that they had used was rebuilt.

    That happens where a build does not declare a dependency. Returns None if such a step declares no output either.
    """
    if not ((record := load(tree.build)) and record.has_edits):
        return []
    current = cache(stamp)
    stale = [step for step, used in record.step_inputs.items() if any(current(path) != used[path] for path in used)]
    outputs = []
    for step in stale:
        names = (os.path.relpath(path, tree.build) for path in record.step_outputs[step])
        if not (declared := [name for name in names if name in tree.graph.producer]):
            return None
        outputs += declared
        del record.step_inputs[step]
    if stale:
        save(tree.build, record)
    return outputs


def unreusable_notes(build: Path) -> list[str]:
    """Returns a note if the access log could not follow a program, so that the tree is never reused."""
    record = load(build)
    if not (record and record.unseen):
        return []
    return [f"Each run starts a new tree, as buildparity cannot see which files {Path(record.unseen).name} uses."]


def dependencies_unchanged(record: TreeRecord, recipe: str, env: Mapping[str, str]) -> bool:
    """Returns whether all but the sources and the environment is shown to be unchanged."""
    if record.recipe != recipe or record.unseen or record.has_stale_files or not record.outside.is_unchanged():
        return False
    if any(stamp(path) != then for path, then in record.written.items()):
        return False
    return all(detect(name, env).identity == then for name, then in record.compilers.items())


def reuse_tree(tree: NinjaTree, recipe: str, env: Mapping[str, str], sources: Listing) -> Configuration | None:
    """Prepares a tree for ninja to bring it up to date. Returns None if only a new tree can be trusted."""
    build, began_ns = tree.build, time.time_ns()
    register_listing(sources)
    record = load(build) if inventory.exists(build) else record_build(tree)  # its build may have been interrupted
    if not (
        record and record.configuration and dependencies_unchanged(record, recipe, env) and _same_variables(record, env)
    ):
        return None
    if added := record.written.keys() - record.sources.files.keys():
        sources = sources.without(added)
    touched = record.sources.changes(sources)
    outdated = _outdated_objects(tree, record, sources, touched - record.written.keys())
    if outdated is None or touched & record.inputs & record.written.keys() or not inventory.remove_leftovers(build):
        return None
    # ninja goes by times, and a file may have been replaced by an older one.
    inventory.remove_outputs(build, outdated)
    if touched & record.inputs:
        _prevent_regeneration(tree)
    record.has_edits |= bool(outdated)
    record.sources, record.env, record.began_ns = sources, variable_hashes(env), began_ns
    save(build, record)
    return record.configuration


def _same_variables(record: TreeRecord, env: Mapping[str, str]) -> bool:
    variables = {name for name, _ in record.env.items() ^ variable_hashes(env).items()}
    return not any(map(read_by_tools, variables)) and not _mentioned(variables, record.inputs.union(record.read))


def _mentioned(words: Collection[str], paths: Iterable[str | Path], largest: float = _LARGEST_SCRIPT) -> bool:
    if not words:
        return False
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, words))})(?!\w)")
    texts = (read_text(path) for path in paths if size_of(path) <= largest)
    return any(any(word in text for word in words) and pattern.search(text) for text in texts)


def _edited(record: TreeRecord, sources: Listing, touched: set[str]) -> set[str] | None:
    """Returns the touched files whose content may differ, or None if anything but a compile step has read one."""
    before, after = record.sources.files, sources.files
    if any(path not in before or path not in after for path in touched) or record.sources.folders != sources.folders:
        return None
    # A stamp starts with the file's mode.
    if any(before[path].startswith(LINK) or before[path].split()[0] != after[path].split()[0] for path in touched):
        return None
    edited = {path for path in touched if record.read.get(path) != content_hash(path)}
    return edited if edited.isdisjoint([*record.read, *record.inputs]) else None


def _may_depend_on(tree: NinjaTree, record: TreeRecord, unread: set[str], compiled: set[str]) -> bool:
    """Returns whether the build may depend on one of these files, which nothing is known to have opened."""
    # Python takes a module from its .pyc after one look at the source's size and time.
    if not unread.isdisjoint(record.looked_at):
        return True
    if any(_CMAKE_TAKES_SIZE_OR_TIME.search(read_text(path)) for path in record.inputs):
        return True
    # A compile step does not list a file that a flag or an `.incbin` names.
    names = {path.rpartition("/")[2] for path in unread}
    if _mentioned(names, compiled.intersection(record.sources.files)):
        return True
    # A checker that CMake runs beside the compiler, such as clang-tidy, has files of its own.
    manifests = [tree.build / "build.ninja", tree.build / "CMakeFiles" / "rules.ninja"]
    return _mentioned({*names, "__run_co_compile"}, manifests, largest=float("inf"))


def _outdated_objects(tree: NinjaTree, record: TreeRecord, sources: Listing, touched: set[str]) -> list[str] | None:
    """Lists the objects that were compiled from the touched files, or None if a change affects more."""
    if (edited := _edited(record, sources, touched)) is None:
        return None
    if not edited:
        return []
    real = {path: os.path.realpath(path) for path in set().union(*tree.recorded_includes.values())}
    compiled = {*real.values(), *(os.path.realpath(unit.file) for unit in tree.units)}
    if (unread := edited - compiled) and _may_depend_on(tree, record, unread, compiled):
        return None
    spellings = {path for path, target in real.items() if target in edited}
    return [output for output, paths in tree.recorded_includes.items() if not spellings.isdisjoint(paths)]


def _prevent_regeneration(tree: NinjaTree) -> None:
    """Keeps ninja from configuring again for a file that was only touched, as the result may differ."""
    outputs = tree.graph.producer["build.ninja"].outputs
    log = tree.build / ".ninja_log"
    if log.exists():
        # The log has a time of its own for each output, in the column before its name.
        names = tuple(b"\t%b\t" % os.fsencode(output) for output in outputs)
        lines = log.read_bytes().splitlines(keepends=True)
        log.write_bytes(b"".join(line for line in lines if not any(name in line for name in names)))
    for output in outputs:
        (tree.build / output).touch()
