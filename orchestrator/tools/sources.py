"""The project's source files, and the state that they are in."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from orchestrator.core.digests import digest
from orchestrator.model import SourceState
from orchestrator.tools import git

HEADERS = frozenset({".h", ".hh", ".hpp", ".hxx", ".h++", ".cuh", ".inc", ".inl", ".ipp", ".tcc", ".def"})
COMPILED = frozenset({".c", ".cc", ".cpp", ".cxx", ".c++", ".cppm", ".ixx", ".cu", ".hip", ".m", ".mm", ".s", ".asm"})
_SCRIPTS = frozenset({".cmake", ".in", ".py", ".sh", ".test", ".expected", ".td", ".ll", ".mlir", ".proto", ".cfg"})
_SOURCES = HEADERS | COMPILED | _SCRIPTS
_NOT_SOURCE_TREES = ("CMakeCache.txt", "pyvenv.cfg", ".made-by-buildparity")


def suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def is_source(name: str) -> bool:
    """Logs, downloads and what tests leave behind are not, so that they do not outdate results."""
    return suffix(name) in _SOURCES or name.endswith(("CMakeLists.txt", "CMakePresets.json", "CMakeUserPresets.json"))


def stamp(path: Path | str) -> tuple[int, int] | None:
    """Changes when the file does."""
    try:
        status = os.stat(path)  # noqa: PTH116 - called for every header
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def content_digest(path: Path | str) -> str:
    return _content_digest(str(path), stamp(path))


@cache
def _content_digest(path: str, _stamp: object) -> str:
    try:
        return digest(Path(path).read_bytes(), 12)
    except OSError:
        return "gone"


def read_text(path: Path | str) -> str:
    """Empty if the file cannot be read."""
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


@dataclass(frozen=True)
class Snapshot:
    state: SourceState
    files: list[str]
    """The source files, relative to the root."""

    def with_other(self, other: Snapshot, folder: str) -> Snapshot:
        """Adds the snapshot of a folder that is not below the root."""
        changes = self.state.files | {f"{folder}/{name}": value for name, value in other.state.files.items()}
        state = SourceState(commit=self.state.commit or other.state.commit, files=changes)
        return Snapshot(state, [*self.files, *(f"{folder}/{name}" for name in other.files)])


def _walk(root: Path, skipped: Collection[Path]) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        here = Path(folder)
        if here != root and (here in skipped or any(mark in names for mark in _NOT_SOURCE_TREES)):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        prefix = "" if here == root else f"{here.relative_to(root)}/"
        yield from (prefix + name for name in names if is_source(name) and name.isprintable())


def snapshot(root: Path, source: Path, skipped: Collection[Path]) -> Snapshot:
    """`skipped` names files and folders that are no part of the state."""
    commit = git.head(root)
    if not commit or git.git(source, "check-ignore", "--quiet", "CMakeLists.txt").ok:
        files = sorted(_walk(root, skipped))
        return Snapshot(SourceState(commit=commit, files={name: content_digest(root / name) for name in files}), files)

    @cache
    def is_foreign(folder: Path) -> bool:
        if folder == root:
            return False
        marked = folder in skipped or any((folder / mark).exists() for mark in _NOT_SOURCE_TREES)
        return marked or is_foreign(folder.parent)

    untracked = git.paths(root, "ls-files", "--others", "--exclude-standard")
    untracked = [name for name in untracked if is_source(name) and not is_foreign((root / name).parent)]
    changes: dict[str, str] = {}
    for name in [*git.paths(root, "diff", "--name-only", "--no-renames", "--relative", "HEAD"), *untracked]:
        if (root / name / ".git").exists():
            inner = snapshot(root / name, root / name, skipped).state
            changes |= {name: inner.commit or ""} | {f"{name}/{file}": value for file, value in inner.files.items()}
        elif root / name not in skipped:
            changes[name] = content_digest(root / name)
    tracked = filter(is_source, git.paths(root, "ls-files", "--recurse-submodules"))
    files = sorted(name for name in [*tracked, *untracked] if changes.get(name) != "gone")
    return Snapshot(SourceState(commit=commit, files=changes), files)


def differing(one: SourceState, other: SourceState) -> set[str]:
    return {name for name, _ in one.files.items() ^ other.files.items()}


def written(root: Path, before: Snapshot, after: Snapshot, configuring: tuple[int, int]) -> list[str]:
    """What a cell wrote into the source tree.

    A change to existing code is taken for the user's edit, unless it was made in the span of `configuring`.
    """
    existing = set(before.files)

    def by_cmake(path: Path) -> bool:
        changed = stamp(path) or stamp(path.parent) or (0, 0)
        return configuring[0] <= changed[0] <= configuring[1]

    return sorted(
        name for name in differing(before.state, after.state) if name not in existing or by_cmake(root / name)
    )
