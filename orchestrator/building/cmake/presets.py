"""Applies a configure preset and its test preset to a cell, whose tree takes the place of the preset's own folder."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from orchestrator import process
from orchestrator.building.cmake.tree import program
from orchestrator.building.environment import environment, without_disturbing
from orchestrator.building.workspace import CTestPreset
from orchestrator.errors import UserError, nearest
from orchestrator.matrix.cells import Cell, variable_name
from orchestrator.matrix.presets import USERS_FILE, Preset, Presets
from orchestrator.project import Project
from orchestrator.toolchain.breakdowns import require_end

TOOLCHAIN = "CMAKE_TOOLCHAIN_FILE"
_NAME = re.compile(r'^  "(.*?)"(?: +- .*)?$', re.MULTILINE)
# A package manager may have put what these name into the preset's folder, before CMake runs.
_INPUT_FILE = re.compile(r"\w*TOOLCHAIN_FILE|CMAKE_PROJECT_\w*INCLUDE\w*")
_SEARCH_PATH = re.compile(r"CMAKE_(PREFIX|MODULE|FIND_ROOT)_PATH|PKG_CONFIG_PATH")
_SET_BY_CELL = re.compile(r"CMAKE_(BUILD_TYPE|MAKE_PROGRAM|\w+_COMPILER)")
_SELECTION = {
    "-R": ("include", "name"),
    "-L": ("include", "label"),
    "-E": ("exclude", "name"),
    "-LE": ("exclude", "label"),
}
_OPTIONS = {
    "-FA": ("filter", "exclude", "fixtures", "any"),
    "-FS": ("filter", "exclude", "fixtures", "setup"),
    "-FC": ("filter", "exclude", "fixtures", "cleanup"),
    "--timeout": ("execution", "timeout"),
    "--resource-spec-file": ("execution", "resourceSpecFile"),
}


def usable_presets(tool: str, source: Path, env: Mapping[str, str]) -> list[str]:
    """Asks a `cmake` or a `ctest` which of its presets work on this machine."""
    step = process.capture([tool, "--list-presets"], cwd=source, env=env)
    if not require_end(tool, step).ok:
        raise UserError(f"`preset` cannot be used: {' '.join(step.err.split())}")
    return _NAME.findall(step.out)


def check_preset(project: Project, cell: Cell, cmake: str) -> None:
    """Raises `UserError` unless that CMake can use the cell's preset."""
    names = usable_presets(cmake, project.source, environment(cell))
    preset = Presets(project.source, environment(cell)).configure.get(cell.preset)
    if preset and preset.name in names and preset.can_use_ninja:
        return
    if not preset:
        raise UserError(f"{project.file.name}: unknown preset '{cell.preset}'. {nearest(cell.preset, names)}")
    if preset.fields.get("hidden"):
        raise UserError(f"{project.file.name}: the preset '{cell.preset}' is hidden. Name one that inherits from it.")
    raise UserError(
        f"The preset '{cell.preset}' is not for this machine, by its condition or its generator. "
        "Choose other cells with --cell or --set."
    )


def preset_of(project: Project, cell: Cell) -> Preset | None:
    """Returns the cell's configure preset, if it has one. CMake says what is wrong with one that cannot be read."""
    try:
        return Presets(project.source, environment(cell)).configure.get(cell.preset) if cell.preset else None
    except UserError:
        return None


def preset_variables(project: Project, cell: Cell) -> dict[str, str]:
    """Returns the cache variables that the cell's preset sets, if it has one."""
    preset = preset_of(project, cell)
    return preset.variables if preset else {}


def _moved(text: str, preset: Preset, build: Path) -> str:
    """Returns a text with the cell's tree in place of the preset's folder, however a path spells that."""
    spellings = "|".join(
        re.escape(each.rstrip("/")) for each in (preset.folder, preset.get("binaryDir")) if each[0] == "/"
    )
    parts = re.split("([;:])", re.sub(rf"(?:{spellings})(?![^/:;\s])", lambda _: str(build), text))
    paths = (Path(os.path.normpath(part or ".")) for part in parts)
    return "".join(
        str(build / path.relative_to(preset.folder))
        if path.is_relative_to(preset.folder) and not path.is_relative_to(build)
        else part
        for part, path in zip(parts, paths, strict=True)
    )


def _names_input(name: str, value: str) -> bool:
    package = name.removesuffix("_DIR")
    files = (Path(value, file) for file in (f"{package}Config.cmake", f"{package.lower()}-config.cmake"))
    return bool(_INPUT_FILE.fullmatch(name)) or (package != name and any(map(os.path.isfile, files)))


def _redirected(values: Mapping[str, str], preset: Preset, source: Path, build: Path) -> dict[str, str]:
    """Returns the values with the cell's tree in place of the preset's folder. Packages are looked for in both."""
    if not preset.folder or source.is_relative_to(preset.folder):
        return dict(values)
    installed, found = os.path.normpath(preset.variables.get("CMAKE_INSTALL_PREFIX", "/nowhere")), {}
    for name, value in values.items():
        found[name] = value if _names_input(name, value) else _moved(value, preset, build)
        if _SEARCH_PATH.fullmatch(name):
            separator = ";" if name.startswith("CMAKE_") and name not in preset.environment else ":"
            # What the user's own build has installed is out of date.
            others = [
                each for each in value.split(separator) if not Path(os.path.normpath(each)).is_relative_to(installed)
            ]
            found[name] = separator.join(dict.fromkeys([*found[name].split(separator), *others]))
    return found


def _toolchain_in_own_folder(preset: Preset) -> Path | None:
    """Returns a toolchain file that is named relative to the preset's folder. CMake looks there first."""
    named = preset.variables.get(TOOLCHAIN, "")
    path = Path(preset.folder, named)
    return path if preset.folder and named and path.is_file() and path.is_relative_to(preset.folder) else None


def replaced_variables(project: Project, cell: Cell, build: Path) -> dict[str, str]:
    """Returns the variables that must be given again, as the cell is not built in the preset's own folder."""
    if not (preset := preset_of(project, cell)):
        return {}
    redirected = _redirected(preset.variables, preset, project.source, build)
    variables = {name: value for name, value in redirected.items() if value != preset.variables[name]}
    if toolchain := _toolchain_in_own_folder(preset):
        variables[TOOLCHAIN] = str(toolchain)
    return variables


def preset_environment(project: Project, cell: Cell, build: Path) -> dict[str, str]:
    """Returns the environment that the cell's preset sets. Build and test presets inherit it."""
    preset = preset_of(project, cell)
    return without_disturbing(_redirected(preset.environment, preset, project.source, build)) if preset else {}


def local_files(project: Project) -> list[Path]:
    """Lists what the cells' presets need beside the checkout: the user's own, and what a package manager wrote."""
    cells = {cell.preset: cell for cell in project.cells if cell.preset}.values()
    paths = {project.source / USERS_FILE} if cells else set()
    for cell in cells:
        if preset := preset_of(project, cell):
            paths.update(Presets(project.source, environment(cell)).files)
            if toolchain := _toolchain_in_own_folder(preset):
                paths.add(toolchain.parent)
            elif named := preset.variables.get(TOOLCHAIN):
                paths.add(Path(os.path.normpath(project.source / named)))
    return sorted(path for path in paths if path.exists() and path.is_relative_to(project.root))


def _selection(preset: Preset) -> list[str]:
    """Returns the options with which ctest takes the tests of a test preset."""
    words = [
        word for flag, keys in _SELECTION.items() if (value := preset.get("filter", *keys)) for word in (flag, value)
    ]
    index = preset.get("filter", "include", "index")
    if isinstance(index, dict):
        numbers = [*(index.get(key, "") for key in ("start", "end", "stride")), *index.get("specificTests", [])]
        index = ",".join(map(str, numbers))
    if index:
        words += ["-I", index]
    return [*words, "-U", "ON"] if preset.get("filter", "include", "useUnion") else words


def _options(preset: Preset) -> list[str]:
    words = [word for flag, keys in _OPTIONS.items() if (value := preset.get(*keys)) for word in (flag, str(value))]
    return [*words, "-j", "1"] if preset.get("execution", "jobs") == 1 else words


def tests_of_preset(project: Project, cell: Cell, build: Path) -> CTestPreset | None:
    """Returns the test preset that a cell runs: its preset's namesake, one without a filter, or else all."""
    is_wanted = cell.from_preset and any(suite.test_preset == "on" for suite in cell.suites)
    configure = preset_of(project, cell) if is_wanted else None
    env = environment(cell)
    if not (configure and (declared := Presets(project.source, env).of(configure, "test"))):
        return None
    enabled = usable_presets(program("ctest"), project.source, env)

    def rank(preset: Preset) -> tuple[bool, ...]:
        is_of_other_type = (preset.get("configuration") or cell.base_type).lower() != cell.base_type.lower()
        return configure.is_multi_config and is_of_other_type, preset.name != configure.name, bool(_selection(preset))

    if not (usable := sorted((preset for preset in declared if preset.name in enabled), key=rank)):
        return None
    fitting = [preset for preset in usable if rank(preset)[0] == rank(usable[0])[0]]
    # Where each is a part, such as the unit tests or the integration tests, all run.
    chosen = fitting if rank(usable[0])[1:] == (True, True) else fitting[:1]
    variables = {name: value for preset in reversed(chosen) for name, value in preset.environment.items()}
    return CTestPreset(
        name=chosen[0].name,
        env=without_disturbing(_redirected(variables, configure, project.source, build)) | cell.env,
        selections=list(filter(None, map(_selection, chosen))),
        options=_options(chosen[0]),
        for_programs=list(map(chosen[0].expand, chosen[0].get("execution", "testPassthroughArguments") or [])),
        others=[preset.name for preset in fitting[len(chosen) :]],
    )


class Generated(NamedTuple):
    """What a package manager wants CMake to have, beside its toolchain file."""

    variables: dict[str, str]
    env: dict[str, str]
    test_env: dict[str, str]


def generated_by_prepare(cell: Cell, build: Path) -> Generated:
    """Reads the presets that Conan writes beside a toolchain file in the tree. A team's preset ignores them."""
    given = {variable_name(key): value for key, value in cell.cmake.items()}
    folder = Path(given.get(TOOLCHAIN, "")).parent
    presets = Presets(folder, environment(cell)) if folder.is_relative_to(build) and not cell.preset else None
    if not (presets and (configure := next(iter(presets.configure.values()), None))):
        return Generated({}, {}, {})
    tests = next(iter(presets.of(configure, "test")), configure)
    variables = configure.variables.items()
    return Generated(
        {name: value for name, value in variables if name not in given and not _SET_BY_CELL.fullmatch(name)},
        *(without_disturbing(preset.environment) | cell.env for preset in (configure, tests)),
    )
