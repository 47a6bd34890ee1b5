"""Copies a project as a new checkout with the user's edits would have it, plus the files that the matrix keeps."""

from __future__ import annotations

import os
import re
import shutil
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from orchestrator import git
from orchestrator.errors import NoVerdictError
from orchestrator.graphs import reachable
from orchestrator.project import Project
from orchestrator.sources.listing import LINK, is_within
from orchestrator.sources.snapshot import Snapshot
from orchestrator.sources.writes import Change, untouched
from orchestrator.toolchain.objects import is_binary

FROM_GIT = "as committed"
_GIT_FILES = ("index", "shallow", "logs/HEAD")
LONG_AGO = 1e9
"""The time that a copied binary gets."""
_STANDS_FOR_A_BINARY = re.compile(r"\.l[oa]$")  # in libtool


class Contents(BaseModel, defer_build=True):
    """What a copy holds, by the absolute paths of the originals."""

    files: dict[str, str]
    """Each with its stamp in the listing, or `FROM_GIT`."""
    folders: list[str]
    """Those that are empty."""
    repositories: dict[str, str]
    """The branch, the commit and the tags of each."""


def _kept_folders(sources: Snapshot, kept: Collection[str]) -> dict[str, str]:
    """Returns links for the kept virtual environments and build trees, which work only where they are.

    A build tree must be named itself, since a cell would otherwise go on with the user's build there.
    """
    links = {}
    for path in filter(os.path.isdir, sources.listing.skipped):
        is_environment = any(Path(path, name).exists() for name in ("pyvenv.cfg", "conda-meta"))
        if any(is_within(each, [path]) for each in kept) or (is_environment and is_within(path, kept)):
            links[path] = f"{LINK}{path}"
    return links


def _checkout_files(sources: Snapshot, root: Path, kept: Collection[str]) -> dict[str, str]:
    """Returns the stamps of the files that git does not ignore, and of the kept ones."""
    listing, files = sources.listing, _kept_folders(sources, kept)
    for path, stamp in listing.files.items():
        if listing.name(path, root) in sources.names or is_within(path, kept):
            files[path] = stamp
    # The listing leaves out some tracked files, such as the matrix. Without them, git would call the copy dirty.
    unlisted = (os.path.normpath(root / name) for name in sources.tracked if f"{root}/{name}" not in files)
    return files | {path: "" for path in unlisted if path not in files and Path(path).is_file()}


def _undo_writes(files: dict[str, str], sources: Snapshot, root: Path, written: dict[str, Change]) -> None:
    """Drops the files that cells added, and takes those that they overwrote from git."""
    for path, change in untouched(written, sources.listing).items():
        name = sources.listing.name(path, root)
        if change.original == "absent" and name not in sources.tracked:
            files.pop(path, None)
        elif change.original == "in git" and name in sources.tracked and name in sources.state.files:
            files[path] = FROM_GIT


def _repositories(files: Collection[str], folders: set[str], tops: tuple[str, ...]) -> dict[str, str]:
    """Returns the state of each git repository that holds one of these files."""
    filled = reachable({path.rpartition("/")[0] for path in files}, lambda folder: [folder.rpartition("/")[0]])
    found = (Path(folder) for folder in sorted(filled & folders) if Path(folder, ".git").exists())
    return {str(folder): _git_state(folder) for folder in found if f"{folder}/".startswith(tops) and git.head(folder)}


def contents(project: Project, kept: Collection[str], written: dict[str, Change]) -> Contents:
    """Lists what a copy must hold. `kept` has paths that git may ignore, and `written` what cells wrote in place."""
    sources, root = project.snapshot(), project.root
    listing, tops = sources.listing, (f"{root}/", f"{project.source}/")
    files = _checkout_files(sources, root, kept)
    _undo_writes(files, sources, root, written)
    parents = {path.rpartition("/")[0] for path in [*listing.files, *listing.folders, *listing.skipped]}
    return Contents(
        files={path: stamp for path, stamp in sorted(files.items()) if path.startswith(tops)},
        folders=sorted(folder for folder in listing.folders - parents if folder.startswith(tops)),
        repositories=_repositories(files, listing.folders, tops),
    )


def _copy_link(path: Path, target: str, root: Path, copy: Path) -> None:
    leads_to = Path(os.path.normpath(path.parent / target))
    is_inside = leads_to.is_relative_to(root) and leads_to != path
    if is_inside and target.startswith("/"):
        target = os.path.relpath(leads_to, path.parent)
    copy.symlink_to(target if is_inside else leads_to)


def _copy_from_git(path: Path, copy: Path) -> None:
    folder = git.top_level(path.parent)
    step = git.git(folder, "cat-file", "--filters", f"HEAD:{path.relative_to(folder)}", into=copy)
    if not step.ok:
        raise git.GitError(f"git does not give the committed {path}: {step.err.strip()[:300]}")
    with suppress(FileNotFoundError):
        shutil.copymode(path, copy)


def copy_file(path: Path, stamp: str, root: Path, copy: Path) -> None:
    """Copies a file or a link. `stamp` is its entry in `Contents.files`."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    if stamp.startswith(LINK):
        _copy_link(path, stamp.removeprefix(LINK), root, copy)
    elif stamp == FROM_GIT:
        _copy_from_git(path, copy)
    else:
        with suppress(FileNotFoundError, PermissionError):  # no build could read it either
            status = path.stat()
            shutil.copyfile(path, copy)
            copy.chmod(stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))  # Autotools goes by the sources' times
            # It may be a dependency, or left by the user's own build. This lets make build it again if it can.
            if _STANDS_FOR_A_BINARY.search(path.name) or is_binary(copy):
                os.utime(copy, (LONG_AGO, LONG_AGO))


def fill(wanted: Contents, root: Path, top: Path, copy: Path) -> None:
    """Fills the empty folder `copy`, which stands for `top`. That is the project's root, or a folder above it."""
    for folder in wanted.folders:
        (copy / Path(folder).relative_to(top)).mkdir(parents=True, exist_ok=True)
    for path, stamp in wanted.files.items():
        copy_file(Path(path), stamp, root, copy / Path(path).relative_to(top))
    for folder, state in wanted.repositories.items():
        _copy_repository(Path(folder), state, copy / Path(folder).relative_to(top))


def _ask(folder: Path, *arguments: str) -> str:
    step = git.git(folder, *arguments)
    if not (step.ok and step.out.endswith("\n")):
        raise NoVerdictError(
            f"`git {arguments[0]}` failed in {folder}: {step.err.strip()[:300] or 'it gave no answer'}"
        )
    return step.out


def _git_state(repository: Path) -> str:
    """Returns the branch, the commit and the tags, from which builds take their version."""
    branch = _ask(repository, "rev-parse", "--symbolic-full-name", "HEAD")
    return branch + _ask(repository, "show-ref", "--head", "--tags")


def _copy_repository(original: Path, state: str, copy: Path) -> None:
    """Makes a repository for the copy that uses the user's objects. Builds ask git, and some write to it."""
    paths = [word for name in ("objects", *_GIT_FILES) for word in ("--git-path", name)]
    hash_name, objects, *others = _ask(original, "rev-parse", "--show-object-format", *paths).splitlines()
    branch, head, *tags = state.splitlines()
    home = copy / ".git"
    (home / "objects" / "info").mkdir(parents=True)
    (home / "refs").mkdir()
    (home / "objects" / "info" / "alternates").write_bytes(bytes((original / objects).resolve()) + b"\n")
    (home / "HEAD").write_text(f"ref: {branch}\n", encoding="utf-8")
    # Where no branch is checked out, git gives the name HEAD.
    (home / branch).parent.mkdir(parents=True, exist_ok=True)
    (home / branch).write_text(f"{head.split()[0]}\n", encoding="ascii")
    (home / "packed-refs").write_text("".join(f"{tag}\n" for tag in tags), encoding="utf-8")
    settings = f"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {hash_name}\n[gc]\nauto = 0\n"
    (home / "config").write_text(settings if hash_name != "sha1" else "[gc]\nauto = 0\n", encoding="ascii")
    (home / "logs").mkdir()
    for name, path in zip(_GIT_FILES, others, strict=True):
        if (original / path).exists():
            shutil.copy2(original / path, home / name)
    # So that the cell's own files do not make the version a dirty one.
    (home / "info").mkdir()
    (home / "info" / "exclude").write_text(".made-by-buildparity\n.buildparity-*\n", encoding="ascii")
