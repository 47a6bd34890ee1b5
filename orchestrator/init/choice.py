"""Finds a project's top folder, and the builder that its maintainers most likely use."""

from __future__ import annotations

import os
import re
from pathlib import Path

from orchestrator.building.environment import find_program
from orchestrator.building.registry import BUILDERS, COMMANDS, builder_of
from orchestrator.building.wrapped.commands import TOP_FILES
from orchestrator.errors import UserError
from orchestrator.init.commands import find_test_target, tests_further_down
from orchestrator.sources.files import read_text
from orchestrator.text import some

_CLIENT = re.compile(
    r"(^|/)(contrib|examples?|samples?|tests?|docs?|(third|3rd).?party|vendor|extern(al)?|deps|compat|bundled)(/|$)"
)
# Folders whose Makefile packages the project, documents it or builds it for another system.
_OTHER_MAKEFILES = re.compile(
    r"(?i)(^|/)(debian|rpm|packag\w+|man|po|tools|scripts|bench\w*|win(32|64|dows)?|msvc|mac(osx?)?)(/|$)"
)
_COMPILING_BACKEND = re.compile(r"""(?m)^\s*build-backend\s*=\s*["'](scikit_build_core|mesonpy|py_build_cmake)""")
_RUNS_BUILD_SYSTEM = re.compile(r"""["']cmake["']|["']meson["']|\bskbuild\b|\bCMakeExtension\b""")
_HAS_EXTENSION = re.compile(r"Extension\b|ext[-_]modules|cffi_modules|cythonize")
_FILES = "CMakeLists.txt, meson.build, pyproject.toml, setup.py, configure or Makefile"


def _drives_build_system(folder: Path) -> bool:
    """Returns whether the folder's CMake or Meson files are there for a Python package's backend."""
    if _COMPILING_BACKEND.search(read_text(folder / "pyproject.toml")):
        return True
    return bool(_RUNS_BUILD_SYSTEM.search(read_text(folder / "setup.py")))


def has_extension(folder: Path) -> bool:
    """Returns whether the folder is a Python package with compiled code."""
    return bool(_HAS_EXTENSION.search(read_text(folder / "pyproject.toml") + read_text(folder / "setup.py")))


def choose_builder(folder: Path) -> str | None:
    """Returns the likely builder, or None if the folder is no project's top."""
    if _drives_build_system(folder):
        return "pip"
    usual = builder_of(folder)
    has_commands = any((folder / name).is_file() for name in TOP_FILES)
    if usual == "pip" and has_commands:
        # A C library may have a pyproject.toml for its scripts, and a package may have a Makefile for its chores.
        return "pip" if has_extension(folder) else COMMANDS
    return usual or (COMMANDS if has_commands else None)


def other_builds(folder: Path, chosen: str) -> list[tuple[Path, str]]:
    """Lists the project's other builds, which may have its tests, each with its top folder and its builder."""
    makefiles = "".join(read_text(folder / name) for name in TOP_FILES)
    is_plain = not _drives_build_system(folder)
    # A Makefile that calls another build system has no tests of its own.
    has_own_makefile = chosen != "pip" and makefiles and not re.search("(?i)cmake|meson|ninja", makefiles)
    usable = {
        "cmake": is_plain and _has_files_of("cmake", folder),
        "meson": is_plain and _has_files_of("meson", folder) and find_program("meson", os.environ),
        "pip": has_extension(folder),
        COMMANDS: has_own_makefile and (find_test_target(folder) or tests_further_down(folder)),
    }
    found = [(folder, name) for name, is_usable in usable.items() if is_usable and name != chosen]
    of_tests = sorted(folder.glob("test*/CMakeLists.txt")) if chosen == "cmake" else []
    found += [(file.parent, "cmake") for file in of_tests if re.search(r"(?im)^[ \t]*project *\(", read_text(file))]
    if chosen in ("cmake", "meson") and len(below := tests_further_down(folder)) == 1:
        found.append((folder / next(iter(below)), COMMANDS))
    return found


def _has_files_of(builder: str, folder: Path) -> bool:
    name = BUILDERS[builder].top_file(folder)
    return bool(name and (folder / name).is_file())


def require_builder(folder: Path, wanted: str | None) -> str:
    """Returns the wanted builder, or else the likely one. Raises `UserError` if the folder lacks its files."""
    builder = wanted or choose_builder(folder)
    if not (builder and _has_files_of(builder, folder)):
        lacking = BUILDERS[wanted].build_file if wanted else _FILES
        raise UserError(f"{folder} has no {lacking}. Name the project's folder with --source.")
    return builder


def _projects_below(folder: Path, name: str) -> list[Path]:
    """Lists the project folders that have this build file, at the first depth that has any."""
    for pattern in (f"[!.]*/{name}", f"[!.]*/[!.]*/{name}"):
        files = (file for file in folder.glob(pattern) if not _CLIENT.search(str(file.parent.relative_to(folder))))
        tops = (file for file in files if re.search(r"(?im)^[ \t]*(project|setup) *\(", read_text(file)))
        if found := sorted(file.parent for file in tops):
            return found
    return []


def _makefiles_below(folder: Path) -> list[Path]:
    """Lists the folders with a Makefile or a `configure`, at the first depth that has any."""
    for pattern in ("[!.]*", "[!.]*/[!.]*"):
        tops = {file.parent.relative_to(folder) for name in TOP_FILES for file in folder.glob(f"{pattern}/{name}")}
        if found := [top for top in tops if not (_CLIENT.search(str(top)) or _OTHER_MAKEFILES.search(str(top)))]:
            return sorted(folder / top for top in found)
    return []


def _only(folder: Path, found: list[Path]) -> Path:
    """Returns the one project that was found below a folder, or the folder if there is none."""
    if len(found) > 1:
        choices = some([str(path.relative_to(folder)) for path in found], 8)
        raise UserError(f"{folder} holds several projects: {choices}. Name one with --source.")
    return found[0] if found else folder


def _source_below(folder: Path, is_project: bool) -> Path:
    """Returns the only project further down, or else the folder. If that `is_project`, only CMake's count."""
    found = _projects_below(folder, "CMakeLists.txt")
    if len(found) == 1:
        return found[0]
    if is_project:
        return folder
    found = found or _projects_below(folder, "meson.build") or _projects_below(folder, "setup.py")
    return _only(folder, found or _makefiles_below(folder))


def find_source(folder: Path, wanted: str | None) -> Path:
    """Returns the project's top folder. Some keep their CMakeLists.txt further down, as in `build/cmake`."""
    if wanted and _has_files_of(wanted, folder):
        return folder
    if wanted == "pip":
        return next(iter(_projects_below(folder, "setup.py")), folder)
    if wanted == COMMANDS:
        return _only(folder, _makefiles_below(folder))
    builder = None if wanted else choose_builder(folder)
    is_package = builder == "pip" and has_extension(folder)
    if builder in ("cmake", "meson") or is_package or _drives_build_system(folder):
        return folder
    return _source_below(folder, is_project=builder is not None)
