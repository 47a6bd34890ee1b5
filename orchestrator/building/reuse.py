"""Decides whether a ninja tree may be used again. It may only where every change is one that ninja handles.

That is an edit to a file which nothing but the compiler has read. Any other change starts a new tree.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from orchestrator.building.environment import read_by_tools, variable_digests
from orchestrator.building.ninja_tree import NinjaTree
from orchestrator.building.seal import remove_leftovers, remove_outputs
from orchestrator.building.tree_record import (
    Configuration,
    TreeRecord,
    bring_back,
    current_stamp,
    distrust,
    fingerprint,
    load,
    note_accesses,
    offer,
    save,
)
from orchestrator.results import files
from orchestrator.sources.files import read_text, size_of
from orchestrator.sources.listing import LINK, Listing
from orchestrator.toolchain import commands

_LARGEST_SCRIPT = 1 << 20


def start_anew(build: Path, recipe: str, env: Mapping[str, str], sources: Listing) -> None:
    """Empties a tree, and records what it is about to be made from."""
    distrust(build)  # in case emptying it is cut short
    files.empty(build)
    save(build, TreeRecord(recipe=recipe, env=variable_digests(env), sources=sources))


def note_configuration(tree: NinjaTree, configuration: Configuration, env: Mapping[str, str]) -> None:
    if record := load(tree.build):
        record.configuration = configuration
        record.inputs = {os.path.realpath(path) for path in tree.inputs}
        others = record.inputs - record.sources.files.keys() - record.written
        record.outside |= {path: current_stamp(path) for path in others}
        record.compilers = {name: commands.identity(name, env) for name in {unit.compiler for unit in tree.units}}
        save(tree.build, record)


def take_over(tree: NinjaTree, recipe: str, env: Mapping[str, str], sources: Listing) -> Configuration | None:
    """Makes a tree ready for ninja to bring it up to date. None if only a new tree can be trusted."""
    build = tree.build
    offer(sources)
    record = note_accesses(build)
    if not (record and record.configuration and record.recipe == recipe and _same_surroundings(record, env)):
        return None
    touched = record.sources.changes(sources)
    outdated = _outdated_objects(tree, record, sources, touched)
    if outdated is None or not remove_leftovers(build) or not bring_back(build, record):
        return None
    # ninja goes by times, and a file may have been replaced by an older one.
    remove_outputs(build, outdated)
    if touched & record.inputs:
        _prevent_regeneration(tree)
    record.sources, record.env = sources, variable_digests(env)
    save(build, record)
    return record.configuration


def _same_surroundings(record: TreeRecord, env: Mapping[str, str]) -> bool:
    # A folder that the build added to the sources, such as a subproject, is put away in the tree by now.
    added = tuple(f"{path}/" for path in record.created)
    if any(current_stamp(path) != then for path, then in record.outside.items() if not path.startswith(added)):
        return False
    if any(commands.identity(name, env) != then for name, then in record.compilers.items()):
        return False
    variables = {name for name, _ in record.env.items() ^ variable_digests(env).items()}
    return not any(map(read_by_tools, variables)) and not _mentioned(variables, record.inputs.union(record.read))


def _mentioned(words: Collection[str], paths: Iterable[str | Path], largest: float = _LARGEST_SCRIPT) -> bool:
    if not words:
        return False
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, words))})(?!\w)")
    texts = (read_text(path) for path in paths if size_of(path) <= largest)
    return any(any(word in text for word in words) and pattern.search(text) for text in texts)


def _edited(record: TreeRecord, sources: Listing, touched: set[str]) -> set[str] | None:
    """The touched files whose content may differ. None if anything but a compile step could tell."""
    before, after = record.sources.files, sources.files
    if not record.watched or before.keys() != after.keys() or touched & record.inputs & record.written:
        return None
    if any(before[path].startswith(LINK) or after[path].startswith(LINK) for path in touched):
        return None
    edited = {path for path in touched if record.read.get(path) != fingerprint(path)}
    return edited if edited.isdisjoint([*record.read, *record.inputs]) else None


def _outdated_objects(tree: NinjaTree, record: TreeRecord, sources: Listing, touched: set[str]) -> list[str] | None:
    """The objects that were compiled from the touched files. None if any change reaches further."""
    if not touched:
        return []
    if (edited := _edited(record, sources, touched)) is None:
        return None
    real = {path: os.path.realpath(path) for path in set().union(*tree.recorded_includes.values())}
    compiled = {*real.values(), *(os.path.realpath(unit.file) for unit in tree.units)}
    # A file that nothing has opened may yet be named in a flag or an `.incbin`, or have its size taken.
    unread = {path.rpartition("/")[2] for path in edited - compiled}
    if _mentioned(unread, [*record.read, *compiled.intersection(sources.files)]):
        return None
    if _mentioned(unread, [tree.build / "build.ninja"], largest=float("inf")):
        return None
    spellings = {path for path, target in real.items() if target in edited}
    return [output for output, paths in tree.recorded_includes.items() if not spellings.isdisjoint(paths)]


def _prevent_regeneration(tree: NinjaTree) -> None:
    """A build file that was only touched would make ninja configure again, and a second configure may differ."""
    outputs = tree.graph.maker["build.ninja"].outputs
    log = tree.build / ".ninja_log"
    if log.exists():
        # The log has a time of its own for each output, in the column before its name.
        names = tuple(b"\t%b\t" % os.fsencode(output) for output in outputs)
        lines = log.read_bytes().splitlines(keepends=True)
        log.write_bytes(b"".join(line for line in lines if not any(name in line for name in names)))
    for output in outputs:
        (tree.build / output).touch()
