"""Reads a Python package's backend and dependencies."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import Any

import tomli

from orchestrator.digests import digest
from orchestrator.errors import UserError, nearest
from orchestrator.sources.files import read_text
from orchestrator.toolchain.breakdowns import tool_error

TEST_EXTRAS = ("test", "tests", "testing")
_LEGACY_BACKEND = "setuptools.build_meta:__legacy__"
_DEEPEST_INCLUDE = 16
_EXTRA = re.compile(r"""\bextra\s*==\s*(["'])(.*?)\1""")
_NAME_AND_EXTRAS = re.compile(r"\s*([\w.-]+)\s*(?:\[(.*?)\])?")
_INCLUDE = re.compile(r"(?P<option>-r|-c|--requirement|--constraint)[ =]*(?P<file>.+)")
# The package itself, which pip would build in the user's own folder.
_ITSELF = re.compile(r"(?:-e|--editable)?[ =]*(?:file:)?\.\.?/?(\[.*\])?")
# Markers have no constants, and `extra` means nothing outside a wheel.
_MARKER = {True: 'os_name != ""', False: 'os_name == ""'}


class BadPackageError(Exception):
    """The package's own description is at fault."""


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@dataclass(frozen=True)
class BuildSystem:
    """The `build-system` table, and the dependency groups beside it."""

    backend: str = _LEGACY_BACKEND
    requires: list[str] = field(default_factory=lambda: ["setuptools>=40.8.0"])
    backend_path: list[str] = field(default_factory=list)
    groups: dict[str, list[Any]] = field(default_factory=dict)

    @property
    def module(self) -> str:
        return re.split(r"[.:]", self.backend)[0]


def read_pyproject(source: Path) -> dict[str, Any]:
    try:
        return tomli.loads(read_text(source / "pyproject.toml"))
    except tomli.TOMLDecodeError as error:
        raise BadPackageError(f"pyproject.toml is not valid TOML: {error}") from None


def build_system(source: Path) -> BuildSystem:
    document, default = read_pyproject(source), BuildSystem()
    table, groups = document.get("build-system", {}), document.get("dependency-groups", {})
    if not isinstance(table, dict) or not isinstance(groups, dict):
        raise BadPackageError("in pyproject.toml, `build-system` and `dependency-groups` must be tables")
    lists = table.get("requires", default.requires), table.get("backend-path", [])
    if not all(isinstance(entry, list) and all(isinstance(item, str) for item in entry) for entry in lists):
        raise BadPackageError("in pyproject.toml, `requires` and `backend-path` must be lists of strings")
    backend = str(table.get("build-backend", default.backend))
    return BuildSystem(backend, *lists, {normalized(name): entries for name, entries in groups.items()})


@dataclass(frozen=True)
class Metadata:
    """What a built wheel declares. Only that is complete, as a setup.py computes it."""

    name: str
    requires: list[str]
    extras: frozenset[str]


def read_wheel(wheel: Path) -> Metadata:
    """Returns a wheel's metadata. Raises `NotCheckedError` if the wheel is missing or damaged."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            names = [name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
            headers = BytesHeaderParser().parsebytes(archive.read(names[0]))
    except (OSError, IndexError, zipfile.BadZipFile):
        raise tool_error("the backend", "wrote no whole wheel") from None
    extras = frozenset(map(normalized, headers.get_all("Provides-Extra", [])))
    return Metadata(normalized(headers.get("Name", "")), headers.get_all("Requires-Dist", []), extras)


def _group(system: BuildSystem, name: str, within: Collection[str] = ()) -> Iterator[str]:
    for entry in () if name in within else system.groups.get(name, []):
        if isinstance(entry, dict):
            yield from _group(system, normalized(entry.get("include-group", "")), [*within, name])
        else:
            yield str(entry)


def _for_extras(requirement: str, extras: Collection[str]) -> str | None:
    """Returns the requirement with its markers on `extra` decided, or None if it is for other extras."""
    named = {normalized(found[2]) for found in _EXTRA.finditer(requirement)}
    if named and named.isdisjoint(extras):
        return None
    return _EXTRA.sub(lambda found: _MARKER[normalized(found[2]) in extras], requirement)


def _resolve_extras(package: str, requirements: Collection[str], extras: set[str]) -> list[str]:
    """Returns the requirements that hold with these extras, and with the extras that those name in turn."""
    found, named = [], set(extras)
    for requirement in filter(None, (_for_extras(entry, extras) for entry in requirements)):
        start = _NAME_AND_EXTRAS.match(requirement)
        # An extra may name others of the same package, whose released copy must not be fetched.
        if start and normalized(start[1]) == package:
            named.update(normalized(name.strip()) for name in (start[2] or "").split(",") if name.strip())
        else:
            found.append(requirement)
    return found if named == extras else _resolve_extras(package, requirements, named)


def test_requirements(
    metadata: Metadata, system: BuildSystem, wanted: Iterable[str] | None, lines: Iterable[str] = ()
) -> list[str]:
    """Lists the package's requirements, with those extras and groups, and the `lines` of requirements files.

    By default the extras are the usual ones for tests.
    """
    extras = set(TEST_EXTRAS if wanted is None else map(normalized, wanted))
    offered = {*metadata.extras, *system.groups}
    if wanted is not None and (unknown := sorted(extras - offered)):
        raise UserError(
            f"`pip.extras`: the package has no extra or group '{unknown[0]}'. {nearest(unknown[0], offered)}"
        )
    of_groups = [entry for name in sorted(extras) for entry in _group(system, name)]
    itself = {line: _ITSELF.fullmatch(line) for line in lines}
    of_groups += [metadata.name + (match[1] or "") for match in itself.values() if match]
    found = _resolve_extras(metadata.name, [*metadata.requires, *of_groups], extras)
    return found + [line for line, match in itself.items() if not match]


def expanded(lines: Iterable[str], folder: Path, depth: int = 0) -> Iterator[str]:
    """Yields the lines of a requirements file with each `-r FILE` expanded, so that an edit there is noticed."""
    for line in lines:
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        include = _INCLUDE.fullmatch(line)
        if not include or "://" in line:
            yield from [line] if line else []
            continue
        file = folder / include["file"]
        if not file.is_file() or depth > _DEEPEST_INCLUDE:
            raise UserError(f"`pip.requires`: {file} {'includes itself' if file.is_file() else 'does not exist'}")
        if "c" in include["option"][:3]:
            yield f'-c "{file}" # {digest(read_text(file))}'
        else:
            yield from expanded(read_text(file).replace("\\\n", "").splitlines(), file.parent, depth + 1)
