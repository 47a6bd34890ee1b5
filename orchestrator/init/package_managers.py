"""Proposes how a CMake project gets its dependencies from Conan 2 or from vcpkg."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from orchestrator.building.cmake.presets import TOOLCHAIN
from orchestrator.init.proposal import Entry
from orchestrator.init.remedy import Remedy
from orchestrator.init.trials import Trial, Trials

CONAN_TOOLCHAIN = "conan_toolchain.cmake"
# Without the last setting, Conan writes a CMakeUserPresets.json among the sources.
_CONAN = (
    "conan install {source} -s build_type={build_type} -of {build}/deps --build=missing"
    " -c tools.cmake.cmaketoolchain:user_presets="
)
_VCPKG_TOOLCHAIN = "scripts/buildsystems/vcpkg.cmake"


def _conanfile(trials: Trials) -> Path | None:
    """Returns the recipe beside the top CMakeLists.txt, at the top of the repository, or in its `conan` folder."""
    folders = (trials.project.source, trials.project.root, trials.project.root / "conan")
    files = (folder / name for folder in folders for name in ("conanfile.py", "conanfile.txt"))
    return next(filter(Path.is_file, files), None)


def _for_any_type(trial: Trial, path: Path) -> str:
    of_type = re.compile(rf"(?<=/){re.escape(trial.workspace.cell.base_type)}(?=/|$)")
    return of_type.sub("{build_type}", trial.portable(str(path)))


def _generated_by_conan(trial: Trial) -> dict[str, Entry]:
    """Returns the variables that lead CMake to what Conan wrote. The recipe's layout decides where that is."""
    deps = trial.workspace.build / "deps"
    if toolchain := min(deps.rglob(CONAN_TOOLCHAIN), default=None):
        return {TOOLCHAIN: Entry(_for_any_type(trial, toolchain), "Conan writes it, in `prepare`.")}
    if package := min(deps.rglob("*onfig.cmake"), default=None):
        return {"CMAKE_PREFIX_PATH": Entry(_for_any_type(trial, package.parent), "Conan writes there, in `prepare`.")}
    return {}


def _conan_command(trials: Trials) -> Remedy | None:
    """Returns the command for a project that has a Conan recipe."""
    if not (recipe := _conanfile(trials)):
        return None
    way = os.path.relpath(recipe.parent, trials.project.source)
    command = _CONAN if way == "." else _CONAN.replace("{source}", f"{{source}}/{way}")
    return Remedy(keys={"prepare": Entry(command, "Conan installs the dependencies for each cell's build type.")})


def conan(trials: Trials, build_types: Iterable[str]) -> Remedy | None:
    """Returns the settings for a project that has a Conan recipe. It runs Conan, to see what that writes."""
    if not ((remedy := _conan_command(trials)) and shutil.which("conan")):
        return None
    # Conan knows only the usual build types.
    generated = next(filter(None, (_generated_by_conan(remedy.first(trials, name)) for name in build_types)), {})
    return replace(remedy, cmake={name: entry for name, entry in generated.items() if name not in trials.given})


def has_vcpkg_manifest(trials: Trials) -> bool:
    return (trials.project.source / "vcpkg.json").is_file()


def vcpkg(trials: Trials) -> Remedy | None:
    """Returns the toolchain file for a project with a vcpkg manifest: from its own vcpkg, or else from the user's."""
    if not has_vcpkg_manifest(trials) or TOOLCHAIN in trials.given:
        return None
    project = trials.project
    own = (path for depth in ("*", "*/*") for path in sorted(project.root.glob(f"{depth}/{_VCPKG_TOOLCHAIN}")))
    places = {path: f"{{source}}/{os.path.relpath(path, project.source)}" for path in own}
    for variable in filter(os.environ.get, ("VCPKG_ROOT", "VCPKG_INSTALLATION_ROOT")):
        places.setdefault(Path(os.environ[variable], _VCPKG_TOOLCHAIN), f"$env{{{variable}}}/{_VCPKG_TOOLCHAIN}")
    if not (found := next((name for path, name in places.items() if path.is_file()), None)):
        return None
    return Remedy(cmake={TOOLCHAIN: Entry(found, "vcpkg installs what vcpkg.json lists, while CMake configures.")})


def is_used(trial: Trial) -> bool:
    return bool(trial.project.spec.prepare or trial.tree.variables.get("VCPKG_INSTALLED_DIR"))


def available(trials: Trials) -> list[Remedy]:
    """Lists the settings for each package manager that the project has a file for, and that is installed."""
    return list(filter(None, [conan(trials, [trials.release_type]), vcpkg(trials)]))


def unused(trials: Trials, configures: bool) -> Remedy:
    """Returns, as comments, the settings for the package managers that the project has and the matrix does not use."""
    keys, cmake = {}, {}
    if remedy := _conan_command(trials):
        why = "The project configures without Conan." if configures else "The project has a Conan recipe."
        missing = "" if shutil.which("conan") else " `conan` is not on PATH."
        remark = f"{why}{missing} To use it, set CMAKE_TOOLCHAIN_FILE too, to the {CONAN_TOOLCHAIN} that it writes."
        keys["prepare"] = Entry(remedy.keys["prepare"].value, remark, verified=False)
    if has_vcpkg_manifest(trials):
        why = "The project configures without vcpkg." if configures else "The project has a vcpkg manifest."
        missing = "" if vcpkg(trials) else " VCPKG_ROOT does not lead to a vcpkg."
        cmake[TOOLCHAIN] = Entry(f"$env{{VCPKG_ROOT}}/{_VCPKG_TOOLCHAIN}", why + missing, verified=False)
    return Remedy(keys, cmake)
