"""Decides whether a build tree may be used again. It may only where every change is one that ninja handles.

That is an edit to a file which nothing but the compiler has read. Any other change starts a new tree.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from orchestrator.building import access_log
from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.building.environment import read_by_tools, variable_digests
from orchestrator.building.workspace import CellWorkspace
from orchestrator.results import files
from orchestrator.sources.files import content_digest, read_text, stamp
from orchestrator.sources.listing import LINK, Listing, file_stamp, is_text
from orchestrator.toolchain import commands

FOLDER = ".buildparity-tree"
"""Holds all that buildparity keeps in a build tree."""
_NINJAS_OWN = (".ninja_log", ".ninja_deps", ".ninja_lock")
_GIT_HEAD = re.compile(r"/\.git/(.*/)?(HEAD|packed-refs|refs/.*)$")
_LARGEST_SCRIPT = 1 << 20


class Configuration(BaseModel, defer_build=True):
    """What a successful configure said."""

    unused: list[str]
    too_old: bool
    generated: str


class TreeRecord(BaseModel, defer_build=True):
    """All that a build tree was made from. It never leaves the tree."""

    recipe: str
    env: dict[str, str]
    """A digest of each variable."""
    sources: Listing
    """As they were before the last run read them."""
    watched: bool = False
    """The access log works, so the next three are whole."""
    read: dict[str, str] = Field({})
    """The source files that anything but a compile step read, each with a digest where its content is known."""
    written: set[str] = Field(set())
    """The files, and the new folders, that were written among the sources."""
    compiled: set[str] = Field(set())
    """The source files that were compiled by other means than a compile step."""
    inputs: set[str] = Field(set())
    """The files that configuring is known to depend on, wherever they are."""
    outside: dict[str, str] = Field({})
    """The stamps of those that are not among the sources."""
    compilers: dict[str, str] = Field({})
    configuration: Configuration | None = None

    @property
    def created(self) -> list[str]:
        """What the build added to the sources. Empty if it also took a file away, as that may have been a renaming."""
        if any(path in self.sources.files and not os.path.lexists(path) for path in self.written):
            return []
        added = self.written - self.sources.files.keys() - self.sources.skipped
        # Files that git checked out, as for a submodule, belong with the repository beside them.
        return sorted(path for path in added if not _is_submodule(Path(path).parent, self.sources))


def _is_submodule(folder: Path, sources: Listing) -> bool:
    return (folder / ".git").exists() and not any(path.startswith(f"{folder}/") for path in sources.files)


def load(build: Path) -> TreeRecord | None:
    try:
        return TreeRecord.model_validate_json(read_text(build / FOLDER / "record.json"))
    except ValidationError:
        return None


def save(build: Path, record: TreeRecord) -> None:
    files.write_atomically(build / FOLDER / "record.json", record.model_dump_json())


def distrust(build: Path) -> None:
    """Makes the next configure start a new tree."""
    if record := load(build):
        record.configuration = None
        save(build, record)


def log_file(build: Path) -> Path:
    return build / FOLDER / "access.log"


def watching(workspace: CellWorkspace, env: Mapping[str, str]) -> Mapping[str, str]:
    """The environment for a command whose use of files goes into the tree's record."""
    cell = workspace.cell
    settings = " ".join([*cell.flags, *cell.cmake.values(), *cell.env.values(), env.get("CC", "")])
    library = access_log.library(workspace.project.out, env, settings)
    return access_log.logging_to(log_file(workspace.build), library, env) if library else env


def _fingerprint(path: str) -> str:
    return f"{os.access(path, os.X_OK)} {content_digest(path)}"


def _current_stamp(path: str) -> str:
    try:
        return file_stamp(Path(path).stat())
    except OSError:
        return "gone"


def note_accesses(build: Path, configuring: bool = False) -> TreeRecord | None:
    """Moves what the access log holds into the tree's record."""
    record, log = load(build), log_file(build)
    if not record or not log.exists():
        return record
    accesses, sources = access_log.read(log), record.sources
    for entry in filter(None, map(sources.entry_of, filter(is_text, accesses.written))):
        if entry not in sources.skipped or Path(entry, "CMakeCache.txt").exists():
            record.written.add(entry)
    for path in accesses.read.intersection(sources.files):
        is_as_listed = _current_stamp(path) == sources.files[path]
        record.read[path] = _fingerprint(path) if is_as_listed else ""
    for path in accesses.written.intersection(sources.files):
        record.read[path] = _fingerprint(path)
    if configuring:
        record.watched = bool(record.read)
        record.outside |= {path: _current_stamp(path) for path in accesses.read if _GIT_HEAD.search(path)}
    else:
        record.compiled |= accesses.compiled.intersection(sources.files)
    save(build, record)
    log.unlink()
    return record


def note_configuration(build: Path, configuration: Configuration, env: Mapping[str, str]) -> None:
    record, tree = load(build), CMakeTree(build)
    if record:
        record.configuration = configuration
        record.inputs = {os.path.realpath(path) for path in tree.inputs}
        others = record.inputs - record.sources.files.keys() - record.written
        record.outside |= {path: _current_stamp(path) for path in others}
        record.compilers = {unit.compiler: commands.identity(unit.compiler, env) for unit in tree.units}
        save(build, record)


def take_over(build: Path, recipe: str, env: Mapping[str, str], sources: Listing) -> Configuration | None:
    """Makes a tree ready for ninja to bring it up to date. None if only a new tree can be trusted."""
    record = note_accesses(build)
    if not (record and record.configuration and record.recipe == recipe and _same_surroundings(record, env)):
        return None
    touched = record.sources.changes(sources)
    outdated = _outdated_objects(build, record, sources, touched)
    if outdated is None or not _remove_leftovers(build) or not _bring_back(build, record):
        return None
    # ninja goes by times, and a file may have been replaced by an older one.
    remove_outputs(build, outdated)
    if touched & record.inputs:
        _prevent_regeneration(build)
    record.sources, record.env = sources, variable_digests(env)
    save(build, record)
    return record.configuration


def _same_surroundings(record: TreeRecord, env: Mapping[str, str]) -> bool:
    if any(_current_stamp(path) != then for path, then in record.outside.items()):
        return False
    if any(commands.identity(name, env) != then for name, then in record.compilers.items()):
        return False
    variables = {name for name, _ in record.env.items() ^ variable_digests(env).items()}
    return not any(map(read_by_tools, variables)) and not _mentioned(variables, record.inputs.union(record.read))


def _mentioned(words: Collection[str], paths: Iterable[str | Path], largest: float = _LARGEST_SCRIPT) -> bool:
    if not words:
        return False
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, words))})(?!\w)")
    texts = (read_text(path) for path in paths if (stamp(path) or (0, 0))[1] <= largest)
    return any(any(word in text for word in words) and pattern.search(text) for text in texts)


def _outdated_objects(build: Path, record: TreeRecord, sources: Listing, touched: set[str]) -> list[str] | None:
    """The objects that were compiled from the touched files. None if any change reaches further."""
    if not touched:
        return []
    before, after = record.sources.files, sources.files
    if not record.watched or before.keys() != after.keys() or touched & record.inputs & record.written:
        return None
    if any(before[path].startswith(LINK) or after[path].startswith(LINK) for path in touched):
        return None
    edited = {path for path in touched if record.read.get(path) != _fingerprint(path)}
    if not edited.isdisjoint([*record.read, *record.inputs]):
        return None
    tree = CMakeTree(build)
    real = {path: os.path.realpath(path) for path in set().union(*tree.recorded_includes.values())}
    compiled = {*real.values(), *(os.path.realpath(unit.file) for unit in tree.units)}
    # A file that nothing has opened may yet be named in a flag or an `.incbin`, or have its size taken.
    unread = {path.rpartition("/")[2] for path in edited - compiled}
    if _mentioned(unread, [*record.read, *compiled.intersection(after)]):
        return None
    if _mentioned(unread, [build / "build.ninja"], largest=float("inf")):
        return None
    spellings = {path for path, target in real.items() if target in edited}
    return [output for output, paths in tree.recorded_includes.items() if not spellings.isdisjoint(paths)]


def _prevent_regeneration(build: Path) -> None:
    """A CMake file that was only touched would make ninja configure again, and a second configure may differ."""
    outputs = CMakeTree(build).graph.maker["build.ninja"].outputs
    log = build / ".ninja_log"
    if log.exists():
        # The log has a time of its own for each output, in the column before its name.
        names = tuple(b"\t%b\t" % os.fsencode(output) for output in outputs)
        lines = log.read_bytes().splitlines(keepends=True)
        log.write_bytes(b"".join(line for line in lines if not any(name in line for name in names)))
    for output in outputs:
        (build / output).touch()


def remove_outputs(build: Path, outputs: Iterable[str]) -> list[str]:
    """Removes files from a build tree, and returns those that were there."""
    removed = []
    for output in outputs:
        path = build / output
        if path.parent.resolve().is_relative_to(build) and (path.is_symlink() or path.is_file()):
            path.unlink()
            removed.append(output)
    return removed


class _Seal(BaseModel, defer_build=True):
    """The stamp of each file and folder in a build tree, as its build left them."""

    entries: dict[str, str]


def _walk(folder: Path | str, known: Collection[str] | None = None) -> Iterator[tuple[str, str]]:
    """Each entry with its stamp. With `known`, other folders are not looked into."""
    for entry in list(os.scandir(folder)):
        if entry.name == FOLDER or entry.name in _NINJAS_OWN:
            continue
        name = os.fsencode(entry.path).decode("latin-1")
        if entry.is_dir(follow_symlinks=False):
            yield name, "folder"
            if known is None or name in known:
                yield from _walk(entry.path, known)
        else:
            status = entry.stat(follow_symlinks=False)
            yield name, f"{status.st_mode} {status.st_size} {status.st_mtime_ns}"


def seal(build: Path) -> None:
    """Records a tree as its build left it, so that what tests do to it can be undone."""
    files.write_atomically(build / FOLDER / "seal.json", _Seal(entries=dict(_walk(build))).model_dump_json())


def unseal(build: Path) -> None:
    (build / FOLDER / "seal.json").unlink(missing_ok=True)


def _remove_leftovers(build: Path) -> bool:
    """Removes what was added since the last build. False if any of its files was changed or removed."""
    if not (build / FOLDER / "seal.json").exists():
        return True
    try:
        sealed = _Seal.model_validate_json(read_text(build / FOLDER / "seal.json")).entries
    except ValidationError:
        return False
    present = dict(_walk(build, sealed))
    if not sealed.items() <= present.items():
        return False
    for name in present.keys() - sealed.keys():
        files.remove_entry(Path(os.fsdecode(name.encode("latin-1"))))
    unseal(build)
    return True


def _shelf(build: Path, path: str) -> Path:
    return build / FOLDER / "written" / path.lstrip("/")


def put_away(build: Path) -> TreeRecord | None:
    """Moves what a build added to the sources into its own tree, so that no other cell finds it."""
    record = note_accesses(build)
    if not (record and record.written):
        return record
    created = record.created
    for path in filter(os.path.lexists, created):
        _shelf(build, path).parent.mkdir(parents=True, exist_ok=True)
        files.remove_entry(_shelf(build, path))
        shutil.move(path, _shelf(build, path))
    # The rest were temporary files.
    record.written -= {path for path in created if not os.path.lexists(_shelf(build, path))}
    save(build, record)
    return record


def _bring_back(build: Path, record: TreeRecord) -> bool:
    created = record.created
    if not all(os.path.lexists(_shelf(build, path)) and not os.path.lexists(path) for path in created):
        return False
    for path in created:
        shutil.move(_shelf(build, path), path)
    return True
