"""The state of the project's sources, which ties a stored result to what it was made from."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from orchestrator import git, owned
from orchestrator.results.files import RECORD_SIGNATURE
from orchestrator.results.model import SourceState
from orchestrator.results.out import Out
from orchestrator.sources.files import CODE, is_source, size_of, suffix
from orchestrator.sources.hashing import hash_files
from orchestrator.sources.listing import LINK, Listing
from orchestrator.store.stamps import GONE, content_hash

_LARGEST_HASHED = 1 << 26
_HIDDEN_FOLDER = re.compile(r"(^|/)\.(?!\./)[^/]*/")


@dataclass(frozen=True)
class Snapshot:
    """The project's files at one moment."""

    state: SourceState
    files: list[str]
    """The source files, relative to the root."""
    listing: Listing
    names: frozenset[str]
    """All files that git does not ignore, relative to the root."""
    tracked: frozenset[str]


@dataclass
class _GitFiles:
    """The files of one folder, grouped by their state in git, and relative to it."""

    commit: str | None
    tracked: list[str]
    changed: dict[str, str]
    """The hashes of the tracked files that differ from the commit."""
    untracked: set[str]
    """Those that git does not ignore. A repository within this one is named with a slash at its end."""


def _ask_git(folder: Path) -> _GitFiles:
    found = _GitFiles(git.head(folder), git.paths(folder, "ls-files", "--recurse-submodules"), {}, set())
    found.untracked.update(git.paths(folder, "ls-files", "--others", "--exclude-standard"))
    for name in git.paths(
        folder, "diff", "--name-only", "--no-renames", "--ignore-submodules=none", "--relative", "HEAD"
    ):
        if (folder / name / ".git").exists():
            inner = _ask_git(folder / name)
            found.changed[name] = inner.commit or ""
            found.changed |= {f"{name}/{file}": value for file, value in inner.changed.items()}
            found.untracked.update(f"{name}/{file}" for file in inner.untracked)
        else:
            found.changed[name] = content_hash(folder / name)
    return found


def _classify(top: Path, build_file: Path, names: Collection[str]) -> _GitFiles:
    """Groups a folder's files. Without git, every file counts as untracked, and so is hashed."""
    commit = git.head(top)
    if commit and not git.git(build_file.parent, "check-ignore", "--quiet", build_file.name).ok:
        try:
            found = _ask_git(top)
        except git.GitError:
            return _GitFiles(commit, [], {}, set(names))
        if found.tracked:
            return found
    return _GitFiles(commit, [], {}, set(names))


def _data_hash(path: Path) -> str | None:
    """Hashes a data file. Returns None for a log, and for a report or a result that lies among the sources."""
    size = size_of(path)
    if path.suffix == ".log" or not os.access(path, os.R_OK):
        return None
    if path.suffix == ".json" and size and owned.has_signature(path, RECORD_SIGNATURE):
        return None
    return content_hash(path) if size <= _LARGEST_HASHED else f"{size} bytes"


def _classify_all(root: Path, build_file: Path, present: set[str], skipped: Collection[str]) -> _GitFiles:
    """Groups the files of the root and, where that lies elsewhere, of the source folder, relative to the root."""
    whole = _GitFiles(None, [], {}, set())
    for top in [root] if build_file.is_relative_to(root) else [root, build_file.parent]:
        prefix = "" if top == root else f"{os.path.relpath(top, root)}/"
        below = [name.removeprefix(prefix) for name in present if name.startswith(prefix)]
        found = _classify(top, build_file if build_file.is_relative_to(top) else top / build_file.name, below)
        whole.commit = whole.commit or found.commit
        whole.tracked += [prefix + name for name in found.tracked]
        whole.untracked.update(prefix + name for name in found.untracked)
        whole.changed |= {
            prefix + name: value for name, value in found.changed.items() if f"{top}/{name}" not in skipped
        }
    return whole


def _unseen_by_git(root: Path, listing: Listing, present: set[str], found: _GitFiles) -> set[str]:
    """Returns the files behind links and those of a repository within this one, unless git ignores them."""
    links = {listing.name(link, root) for link in listing.links.values()}
    if found.tracked:
        links &= found.untracked.union(found.tracked)
    folders = (*(f"{link}/" for link in links), *(name for name in found.untracked if name.endswith("/")))
    if not folders:
        return set()
    return {name for name in present if name in links or name.startswith(folders)}


def _listed_names(root: Path, listing: Listing) -> tuple[set[str], set[str]]:
    """Returns the names of all listed files, and the same without the links to folders."""
    prefix = f"{root}/"
    every = {
        path.removeprefix(prefix) if path.startswith(prefix) else listing.name(path, root) for path in listing.files
    }
    links = (path for path, value in listing.files.items() if value.startswith(LINK))
    return every, every - {listing.name(path, root) for path in links if Path(path).is_dir()}


def take(root: Path, build_file: Path, listing: Listing, out: Out | None = None) -> Snapshot:
    """Returns a snapshot of the listed files. `build_file` is the build system's top file, and `out` caches hashes."""
    every, present = _listed_names(root, listing)
    found = _classify_all(root, build_file, every, listing.skipped)
    tracked, untracked = set(found.tracked), found.untracked & present
    unseen = _unseen_by_git(root, listing, present, found)
    code = {name for name in untracked - unseen if is_source(name) and (tracked or not _is_hidden(name))}
    # Another machine need not have ignored files, and there may be very many, so only their code counts.
    ignored = {name for name in present - tracked - untracked if suffix(name) in CODE}
    state = SourceState(
        commit=found.commit,
        files=found.changed | hash_files(root, listing, code, content_hash, out),
        data=hash_files(root, listing, (untracked | unseen | ignored) - code, _data_hash, out),
    )
    sources = {name for name in tracked if is_source(name) and found.changed.get(name) != GONE} | code
    names = frozenset(tracked | (found.untracked & every) | unseen)
    return Snapshot(state, sorted(sources), listing, names, frozenset(tracked))


def _is_hidden(name: str) -> bool:
    return "/." in f"/{name}" and bool(_HIDDEN_FOLDER.search(name))


def differing(then: SourceState, now: Snapshot) -> set[str]:
    """Returns the files that have changed since an earlier state.

    A data file may be absent, as on another machine. A new one counts only beside others of its type.
    """
    names = {name for name, _ in then.files.items() ^ now.state.files.items()}
    names |= {name for name, value in then.data.items() if now.state.data.get(name, value) != value}
    if "data" in then.model_fields_set and (new := now.state.data.keys() - then.data.keys()):
        types = {_folder_and_type(name) for name in now.names - new if "/" in name}
        names |= {name for name in new if _folder_and_type(name) in types}
    return names


def _folder_and_type(name: str) -> tuple[str, str]:
    folder, _, file = name.rpartition("/")
    return folder, suffix(file) if "." in file else ""
