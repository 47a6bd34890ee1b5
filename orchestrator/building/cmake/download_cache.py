"""The cache of FetchContent's downloads. Each is one file: what a URL gave, or an archive of a new clone."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import tarfile
import time
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from orchestrator import owned, process
from orchestrator.building.cmake.download_request import Request
from orchestrator.building.cmake.download_versions import UNKNOWN, current_version, git_program
from orchestrator.store.locks import locked

_LONGEST = 24 * 3600  # the cell's own time limit ends it
# Like FetchContent's own project, so that each keyword means what it does there.
_PROJECT = """cmake_minimum_required(VERSION ${{CMAKE_VERSION}})
project(download NONE)
include(ExternalProject)
ExternalProject_Add(download {options}
  SOURCE_DIR "${{CMAKE_SOURCE_DIR}}/clone" DOWNLOAD_DIR "${{CMAKE_SOURCE_DIR}}/file"
  UPDATE_COMMAND "" CONFIGURE_COMMAND "" BUILD_COMMAND "" INSTALL_COMMAND "")
"""


@dataclass(frozen=True)
class Entry:
    """What the cache knows about one download."""

    generation: str = ""
    version: str = UNKNOWN
    name: str = ""
    sha256: str = ""
    """Empty if the download failed."""
    made_ns: int = 0
    asked_ns: int = 0
    is_confirmed: bool = True
    """False if the server gave no answer when it was last asked."""


def _sha256(path: Path) -> str:
    state = hashlib.sha256()
    with suppress(FileNotFoundError), path.open("rb") as stream:
        while chunk := stream.read(1 << 20):
            state.update(chunk)
    return state.hexdigest()


def _succeeds(folder: Path, *argv: str) -> bool:
    return process.capture(argv, cwd=folder, env=os.environ, timeout=_LONGEST).ok


def _packed_clone(request: Request, work: Path) -> Path | None:
    # Or `git apply --index` would take each unpacked file for an edited one, by its inode and its change time.
    git, clone = git_program(request), work / "clone"
    for setting in (["core.checkStat", "minimal"], ["core.trustctime", "false"]):
        for where in ([], ["submodule", "foreach", "--recursive", git]) if (clone / ".gitmodules").exists() else [[]]:
            if not _succeeds(clone, git, "--git-dir=.git", *where, "config", *setting):
                return None
    with tarfile.open(work / "clone.tar", "w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(clone, "clone")
    return work / "clone.tar"


def _download(request: Request, work: Path) -> Path | None:
    """Lets CMake download into an empty folder. Returns the file, or None if that failed."""
    options = request.options | ({} if request.repository else {"DOWNLOAD_NO_EXTRACT": ["YES"]})
    words = (f'"{word}"' for keyword, values in options.items() for word in (keyword, *values))
    (work / "CMakeLists.txt").write_bytes(os.fsencode(_PROJECT.format(options=" ".join(words))))
    cmake = request.settings["CMAKE_COMMAND"]
    passed_on = request.settings.keys() - {"CMAKE_COMMAND", "CMAKE_VERSION", "NO_EXTRACT"}
    variables = [f"-D{name}={request.settings[name]}" for name in passed_on]
    if not _succeeds(work, cmake, "-G", "Ninja", "-DCMAKE_TOOLCHAIN_FILE=", *variables, "."):
        return None
    if not _succeeds(work, cmake, "--build", "."):
        return None
    return _packed_clone(request, work) if request.repository else next((work / "file").iterdir(), None)


@dataclass(frozen=True)
class Cache:
    """The downloads of one output folder, as one command sees them."""

    folder: Path
    generation: str
    began_ns: int
    """A server that was asked after this time is not asked again."""

    def current(self, request: Request, into: Path | None = None) -> Entry:
        """Brings a download up to date, and puts its file into a folder. Others who want it wait meanwhile."""
        folder = self.folder / request.key
        with locked(folder / "lock"):
            entry = self._load(folder)
            if not self._is_recent(entry.asked_ns):
                entry = replace(self._renewed(request, folder, entry), asked_ns=time.time_ns())
            entry = replace(entry, generation=self.generation)
            owned.write_atomically(folder / "entry.json", json.dumps(asdict(entry)))
            if into and entry.sha256:
                # A patch may edit a file that is not unpacked.
                _place(folder / "content", into / entry.name, may_link="NO_EXTRACT" not in request.settings)
        return entry

    def _is_recent(self, time_ns: int) -> bool:
        return self.began_ns <= time_ns <= time.time_ns()

    def _load(self, folder: Path) -> Entry:
        """Returns the stored entry, or an empty one if that is missing, damaged or from before `--fresh`."""
        with suppress(OSError, ValueError, TypeError):
            entry = Entry(**json.loads((folder / "entry.json").read_bytes()))
            # Under `--fresh`, each nox session starts a generation of its own.
            is_trusted = entry.generation == self.generation or self._is_recent(entry.made_ns)
            if is_trusted and entry.sha256 in ("", _sha256(folder / "content")):
                return entry
        return Entry()

    def _renewed(self, request: Request, folder: Path, entry: Entry) -> Entry:
        version = current_version(request)
        if entry.sha256 and (version is None or version == entry.version != UNKNOWN):
            return replace(entry, is_confirmed=version is not None)
        for interrupted in folder.glob("work-*"):
            with suppress(OSError):
                owned.remove(interrupted)
        # A name of its own, as git may outlive a command that was killed.
        work = folder / f"work-{uuid.uuid4().hex[:8]}"
        work.mkdir()
        try:
            if not (file := _download(request, work)):
                return Entry()
            owned.rename(file, folder / "content")
        finally:
            owned.remove(work)
        # Unpacking goes by the content, and the address may have a token in the name.
        name = file.name if "NO_EXTRACT" in request.settings else "download.tar"
        return Entry(version=version or UNKNOWN, name=name, sha256=_sha256(folder / "content"), made_ns=time.time_ns())


def _place(file: Path, target: Path, may_link: bool) -> None:
    with owned.replacing(target) as partial:
        with suppress(OSError):
            if may_link:
                os.link(file, partial)
        if not partial.exists():
            shutil.copyfile(file, partial)
