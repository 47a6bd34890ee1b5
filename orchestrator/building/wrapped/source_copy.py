"""Gives a cell its own copy of the project, as a new checkout would be."""

from __future__ import annotations

import os
import re
import shutil
import stat
from collections.abc import Collection
from pathlib import Path

from orchestrator import git
from orchestrator.errors import NoVerdictError
from orchestrator.sources.files import COMPILED, suffix
from orchestrator.sources.listing import LINK
from orchestrator.sources.snapshot import Snapshot

# What an earlier build in the user's own folder leaves, and a later one would take for its own.
_LEFT_BY_BUILDS = re.compile(
    r".*\.(o|lo|la|obj|gch|pch|gcda|gcno)|.*\.(cpython-[\w-]+|abi3|pypy[\w-]+)\.so"
    r"|(.*/)?(\.libs|\.deps|\.eggs|_skbuild|CMakeFiles|autom4te\.cache|[^/]+\.egg-info|build/(lib|temp|bdist)[^/]*)/.*"
    r"|(.*/)?(CMakeCache\.txt|config\.cache|\.sconsign\.dblite)",
    re.DOTALL,
)
_BINARY_STARTS = (b"\x7fELF", b"!<arch>\n")
_GIT_FILES = ("index", "shallow")
_LONG_AGO = 1e9


def _is_binary(path: str, mode: int) -> bool:
    if not (mode & stat.S_IXUSR or re.search(r"\.(a|o|so[.\d]*)$", path)):
        return False
    with Path(path).open("rb") as stream:
        return stream.read(8).startswith(_BINARY_STARTS)


def _copy_file(path: str, copy: Path, is_product: bool) -> None:
    """`is_product` says that a binary in this place is most likely the project's own."""
    status = Path(path).stat()
    is_binary = _is_binary(path, status.st_mode)
    if is_binary and is_product:
        return
    shutil.copyfile(path, copy)
    copy.chmod(stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
    # Autotools goes by the sources' times. Any other binary may be a dependency: it stays, old enough to be remade.
    if is_binary:
        os.utime(copy, (_LONG_AGO, _LONG_AGO))
    else:
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))


def _copy_link(path: str, target: str, root: Path, build: Path) -> None:
    copy = build / Path(path).relative_to(root)
    leads_to = Path(os.path.normpath(Path(path).parent / target))
    if not leads_to.is_relative_to(root):
        copy.symlink_to(leads_to)
    elif target.startswith("/"):
        copy.symlink_to(build / leads_to.relative_to(root))
    else:
        copy.symlink_to(target)


def _built_in(names: Collection[str]) -> set[str]:
    """The folders that have sources or objects, or a Makefile."""
    marks = (name for name in names if suffix(name) in COMPILED or name.endswith((".o", "akefile", "__init__.py")))
    return {name.rpartition("/")[0] for name in marks}


def copy_sources(sources: Snapshot, root: Path, build: Path) -> None:
    """Fills an empty folder. It leaves out what git does not track and a build has made."""
    top = f"{root}/"
    stamps = {path.removeprefix(top): stamp for path, stamp in sources.listing.files.items() if path.startswith(top)}
    folders = [folder.removeprefix(top) for folder in sources.listing.folders if folder.startswith(top)]
    built_in = _built_in(stamps)
    for folder in folders:
        if not _LEFT_BY_BUILDS.fullmatch(f"{folder}/"):
            (build / folder).mkdir(parents=True, exist_ok=True)
    for name, stamp in stamps.items():
        is_tracked = name in sources.tracked
        if not is_tracked and _LEFT_BY_BUILDS.fullmatch(name):
            continue
        (build / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            if stamp.startswith(LINK):
                _copy_link(top + name, stamp.removeprefix(LINK), root, build)
            else:
                _copy_file(top + name, build / name, not is_tracked and name.rpartition("/")[0] in built_in)
        except (FileNotFoundError, PermissionError):  # no build could read it either
            continue
    # The listing leaves out some tracked files, such as the matrix. Without them, git would call the copy dirty.
    for name in sources.tracked - stamps.keys():
        if (root / name).is_file() and not os.path.lexists(build / name):
            (build / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(root / name, build / name, follow_symlinks=False)
    for folder in ["", *folders]:
        if (root / folder / ".git").exists() and git.head(root / folder):
            _copy_repository(root / folder, build / folder)


def _ask(folder: Path, *arguments: str) -> str:
    step = git.git(folder, *arguments)
    if not (step.ok and step.out.endswith("\n")):
        raise NoVerdictError(
            f"`git {arguments[0]}` failed in {folder}: {step.err.strip()[:300] or 'it gave no answer'}"
        )
    return step.out


def git_state(root: Path) -> str:
    """The commit and the tags, from which builds take their version. Empty outside git."""
    return _ask(root, "show-ref", "--head", "--tags") if (root / ".git").exists() and git.head(root) else ""


def _copy_repository(original: Path, copy: Path) -> None:
    """A repository of the copy's own, which borrows the user's objects. Builds ask git, and some write to it."""
    paths = [word for name in ("objects", *_GIT_FILES) for word in ("--git-path", name)]
    hash_name, objects, *others = _ask(original, "rev-parse", "--show-object-format", *paths).splitlines()
    head, *tags = git_state(original).splitlines()
    home = copy / ".git"
    (home / "objects" / "info").mkdir(parents=True)
    (home / "refs").mkdir()
    (home / "objects" / "info" / "alternates").write_bytes(bytes((original / objects).resolve()) + b"\n")
    (home / "HEAD").write_text(f"{head.split()[0]}\n", encoding="ascii")
    (home / "packed-refs").write_text("".join(f"{tag}\n" for tag in tags), encoding="utf-8")
    settings = f"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {hash_name}\n[gc]\nauto = 0\n"
    (home / "config").write_text(settings if hash_name != "sha1" else "[gc]\nauto = 0\n", encoding="ascii")
    for path in (original / name for name in others):
        if path.exists():
            shutil.copy2(path, home)
    # So that the cell's own files do not make the version a dirty one.
    (home / "info").mkdir()
    (home / "info" / "exclude").write_text(".made-by-buildparity\n.buildparity-*\n", encoding="ascii")
