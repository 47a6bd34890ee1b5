"""Applies a configure preset and its test preset to a cell, whose tree takes the place of the preset's own folder."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from orchestrator import process
from orchestrator.building.cmake.tree import program
from orchestrator.building.environment import environment, without_disturbing
from orchestrator.building.workspace import CTestPreset
from orchestrator.errors import UserError, nearest
from orchestrator.matrix.cells import Cell
from orchestrator.matrix.presets import USERS_FILE, Preset, Presets
from orchestrator.project import Project
from orchestrator.toolchain.breakdowns import require_end

TOOLCHAIN = "CMAKE_TOOLCHAIN_FILE"
_NAME = re.compile(r'^  "(.*?)"(?: +- .*)?$', re.MULTILINE)
# These name what a package manager has put into the preset's folder before CMake runs.
_INPUTS = re.compile(
    r"\w*TOOLCHAIN_FILE|CMAKE_(PREFIX|MODULE|FIND_ROOT)_PATH|CMAKE_PROJECT_\w+|PKG_CONFIG_\w+|\w+_ROOT"
)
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


def _redirected(values: Mapping[str, str], preset: Preset, source: Path, build: Path) -> dict[str, str]:
    """Returns the values with the cell's tree in place of the preset's folder, unless they name inputs there."""
    if not preset.folder or source.is_relative_to(preset.folder):
        return dict(values)
    folder = re.compile(rf"{re.escape(preset.folder)}(?![^/:;\s])")
    return {
        name: value if _is_input(name, value) else folder.sub(lambda _: str(build), value)
        for name, value in values.items()
    }


def _is_input(name: str, value: str) -> bool:
    return bool(_INPUTS.fullmatch(name) or (name.endswith("_DIR") and any(Path(value).glob("*onfig.cmake"))))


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
    """Returns the test preset that a cell runs: its preset's namesake, or else the first, best without a filter."""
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
    chosen = usable[0]
    passed_on = chosen.get("execution", "testPassthroughArguments") or []
    return CTestPreset(
        name=chosen.name,
        env=without_disturbing(_redirected(chosen.environment, configure, project.source, build)) | cell.env,
        selection=_selection(chosen),
        options=_options(chosen),
        for_programs=list(map(chosen.expand, passed_on)),
        others=[preset.name for preset in usable[1:] if rank(preset)[0] == rank(chosen)[0]],
    )
