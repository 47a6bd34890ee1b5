"""Reads CMakePresets.json and CMakeUserPresets.json, with their includes, inheritance and macros.

CMake stays the judge of whether the files are valid and of which presets work on this machine.
"""

from __future__ import annotations

import json
import os
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError

SHARED_FILE, USERS_FILE = "CMakePresets.json", "CMakeUserPresets.json"
_MACRO = re.compile(r"\$(p?env)?\{([^}]*)\}")
_NOT_INHERITED = ("name", "hidden", "inherits", "displayName", "description")
_FILE_DIR_IS_LEXICAL_FROM = 12

Fields = dict[str, Any]


def _merged(own: Mapping[str, Any], parent: Mapping[str, Any]) -> Fields:
    """Returns a preset's fields with those that it inherits. A variable is inherited whole, with its type."""
    merged = {**parent, **own}
    for key in own.keys() & parent.keys():
        if isinstance(own[key], dict) and isinstance(parent[key], dict):
            merged[key] = (
                parent[key] | own[key] if key in ("cacheVariables", "index") else _merged(own[key], parent[key])
            )
    return merged


def _expanded(text: str, macros: Mapping[str, str], own: Mapping[str, str | None], env: Mapping[str, str]) -> str:
    """Expands the macros in a text. `own` has a preset's environment, and `env` the one around it."""

    def value(match: re.Match[str]) -> str:
        kind, name = match.groups()
        if not kind:
            return macros.get(name, match[0])
        if kind == "env" and (defined := own.get(name)) is not None:
            return _expanded(defined, macros, {**own, name: None}, env)
        return env.get(name, "")

    return _MACRO.sub(value, text)


@dataclass(frozen=True)
class Preset:
    """A configure, build or test preset, with all that it inherits."""

    name: str
    file: Path
    fields: Fields
    macros: Mapping[str, str]
    outer_env: Mapping[str, str]
    configurations: Sequence[str] = ()
    """Those that the build and test presets of a configure preset name."""

    def expand(self, text: str) -> str:
        return _expanded(text, self.macros, self.fields.get("environment", {}), self.outer_env)

    def get(self, *keys: str) -> Any:
        """Returns a nested field, such as `filter`, `include`, `name`, or None. A text is expanded."""
        value: Any = self.fields
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return self.expand(value) if isinstance(value, str) else value

    @cached_property
    def environment(self) -> dict[str, str]:
        """The variables that it sets."""
        own = self.fields.get("environment", {})
        return {name: self.expand(value) for name, value in own.items() if value is not None}

    @cached_property
    def variables(self) -> dict[str, str]:
        """The cache variables that a configure preset sets, without their types."""
        found = {}
        for name, entry in self.fields.get("cacheVariables", {}).items():
            value = entry.get("value") if isinstance(entry, dict) else entry
            if value is not None:
                found[name] = str(value).upper() if isinstance(value, bool) else self.expand(str(value))
        if toolchain := self.get("toolchainFile"):
            found["CMAKE_TOOLCHAIN_FILE"] = toolchain
        if prefix := self.get("installDir"):
            found["CMAKE_INSTALL_PREFIX"] = self._from_source(prefix)
        return found

    def _from_source(self, path: str) -> str:
        return os.path.normpath(Path(self.macros["sourceDir"], path))

    @property
    def folder(self) -> str:
        """The build folder that a configure preset names, or an empty string."""
        named = self.get("binaryDir")
        return self._from_source(named) if named else ""

    @property
    def can_use_ninja(self) -> bool:
        """Whether Ninja builds the same as its generator. One such as Watcom's also chooses the compiler."""
        return bool(re.search("^$|Ninja|Unix Makefiles|FASTBuild", self.fields.get("generator", "")))

    @property
    def is_multi_config(self) -> bool:
        return bool(re.search("Multi-Config|Visual Studio|Xcode", self.fields.get("generator", "")))

    @property
    def build_type(self) -> str:
        """The type that it is built in. It is empty where the preset leaves that to the project."""
        settings = self.environment | self.variables
        if not self.is_multi_config:
            return settings.get("CMAKE_BUILD_TYPE", "")
        first = settings.get("CMAKE_CONFIGURATION_TYPES", "").partition(";")[0]
        plain = settings.get("CMAKE_DEFAULT_BUILD_TYPE") or first or "Debug"
        return plain if plain in self.configurations else next(iter(self.configurations), plain)


class Presets:
    """The presets of one source folder. It raises `UserError` for a file that cannot be read."""

    def __init__(self, source: Path, env: Mapping[str, str]) -> None:
        self._env = env
        self._macros = {
            "sourceDir": str(source),
            "sourceParentDir": str(source.parent),
            "sourceDirName": source.name,
            "hostSystemName": platform.system(),
            "dollar": "$",
            "pathListSep": os.pathsep,
        }
        self._documents: dict[Path, Fields] = {}
        self._read_all(filter(Path.exists, [source / SHARED_FILE]))
        self.shared_files = list(self._documents)
        """CMakePresets.json, and what it includes."""
        self._read_all(filter(Path.exists, [source / USERS_FILE]))
        self.files = list(self._documents)

    def _read_all(self, files: Iterable[Path]) -> None:
        for file in files:
            if file not in self._documents:
                self._documents[file] = document = _read(file)
                macros = self._macros | {"fileDir": str(file.parent)}
                names = (_expanded(name, macros, {}, self._env) for name in document.get("include", []))
                self._read_all(Path(os.path.normpath(file.parent / name)) for name in names)

    def _declared(self, kind: str) -> dict[str, tuple[Path, Fields]]:
        return {
            entry["name"]: (file, entry)
            for file, document in self._documents.items()
            for entry in document.get(f"{kind}Presets", [])
        }

    def _inherited(self, declared: Mapping[str, tuple[Path, Fields]], name: str, below: Iterable[str] = ()) -> Fields:
        fields = declared[name][1]
        parents = fields.get("inherits", [])
        for parent in [parents] if isinstance(parents, str) else parents:
            if parent in declared and parent not in below:
                theirs = self._inherited(declared, parent, [*below, name])
                fields = _merged(fields, {key: value for key, value in theirs.items() if key not in _NOT_INHERITED})
        return fields

    def _preset(self, file: Path, fields: Fields, configure: Fields) -> Preset:
        macros = self._macros | {
            "presetName": fields["name"],
            "configurePresetName": configure["name"],
            "generator": configure.get("generator", ""),
            "fileDir": str(file.parent),
        }
        return Preset(fields["name"], file, fields, macros, self._env)

    @cached_property
    def configure(self) -> dict[str, Preset]:
        """The configure presets by name, hidden ones too, in the order of the files."""
        declared, found = self._declared("configure"), {}
        for name, (file, _) in declared.items():
            fields = self._inherited(declared, name)
            found[name] = preset = self._preset(file, fields, fields)
            if preset.is_multi_config:
                named = (each.get("configuration") for kind in ("build", "test") for each in self.of(preset, kind))
                found[name] = replace(preset, configurations=list(dict.fromkeys(map(str, filter(None, named)))))
        return found

    def of(self, configure: Preset, kind: str) -> list[Preset]:
        """Lists the `build` or the `test` presets of a configure preset, without hidden ones."""
        declared, found = self._declared(kind), []
        for name, (file, _) in declared.items():
            fields = self._inherited(declared, name)
            if fields.get("configurePreset") == configure.name and not fields.get("hidden"):
                if fields.get("inheritConfigureEnvironment", True):
                    fields = _merged(fields, {"environment": configure.fields.get("environment", {})})
                found.append(self._preset(file, fields, configure.fields))
        return found


def _has_shape_of_presets(document: Any) -> bool:
    def are_all(values: Any, kind: type) -> bool:
        return isinstance(values, list) and all(isinstance(value, kind) for value in values)

    def is_preset(entry: Fields) -> bool:
        parents, env = entry.get("inherits", []), entry.get("environment", {})
        texts = [entry.get("name"), *(entry.get(key, "") for key in ("generator", "binaryDir", "toolchainFile"))]
        if not (are_all(texts, str) and are_all([env, entry.get("cacheVariables", {})], dict)):
            return False
        return (isinstance(parents, str) or are_all(parents, str)) and are_all([*filter(None, env.values())], str)

    if not (isinstance(document, dict) and isinstance(document.get("version"), int)):
        return False
    lists = [document.get(f"{kind}Presets", []) for kind in ("configure", "build", "test")]
    is_listed = are_all(document.get("include", []), str) and all(are_all(entries, dict) for entries in lists)
    return is_listed and all(is_preset(entry) for entries in lists for entry in entries)


def _read(file: Path) -> Fields:
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        document = json.loads(text, strict=False)
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}") from None
    except ValueError as error:
        raise UserError(f"{file}: not valid JSON: {error}") from None
    if not _has_shape_of_presets(document):
        raise UserError(f"{file}: not a file of CMake presets. `cmake --list-presets` says what is wrong.")
    if document["version"] >= _FILE_DIR_IS_LEXICAL_FROM:
        document = json.loads(text.replace("${fileDir}", json.dumps(str(file.parent))[1:-1]), strict=False)
    return dict(document)
