"""Installs a wheel for one cell alone, and gives the environment in which its tests import it."""

from __future__ import annotations

import shlex
from pathlib import Path

from orchestrator import owned
from orchestrator.building.pip.environments import Environments
from orchestrator.building.tree_record import FOLDER
from orchestrator.building.wrapped.wrapper import prepend_path
from orchestrator.errors import NotCheckedError
from orchestrator.sources.files import read_text

_REMEDY = "Run again. If the package needs another Python, name it in `pip.python`."


def _home(build: Path) -> Path:
    return build / FOLDER / "python"


def installed_packages(build: Path) -> Path:
    return _home(build) / "site-packages"


def _script(path: Path, *words: str | Path) -> None:
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n', encoding="utf-8")
    path.chmod(0o755)


def install(environments: Environments, wheel: Path, dependencies: Path) -> None:
    """Installs the wheel again, as tests may have written into the package. `dependencies` is their environment."""
    build = environments.workspace.build
    home, python = _home(build), dependencies / "bin" / "python"
    owned.remove(home)
    arguments = ["--no-deps", "--no-index", "--no-compile", "--target", str(installed_packages(build)), str(wheel)]
    environments.pip(dependencies, arguments, "the built wheel", _REMEDY)
    if not any(installed_packages(build).glob("*.dist-info/RECORD")):
        raise NotCheckedError("pip said that it installed the built wheel, and did not", _REMEDY)
    (home / "importer").mkdir()
    (home / "importer" / "sitecustomize.py").write_bytes(
        (Path(__file__).parent / "scripts" / "cell_importer.py").read_bytes()
    )
    (home / "dependencies").symlink_to(dependencies / "bin")
    (home / "bin").mkdir()
    # Also where pytest is borrowed from another environment, whose own script would start another Python.
    _script(home / "bin" / "pytest", python, "-m", "pytest")


def for_tests(build: Path, env: dict[str, str]) -> dict[str, str]:
    """Returns an environment in which Python imports the cell's package."""
    home, packages = _home(build), installed_packages(build)
    # Python finds its environment from the path that it was started by, so that must be the real one.
    dependencies = (home / "dependencies").resolve()
    path = prepend_path(home / "bin", prepend_path(packages / "bin", prepend_path(dependencies, env.get("PATH"))))
    return env | {
        "PATH": path,
        "PYTHONPATH": prepend_path(home / "importer", prepend_path(packages, env.get("PYTHONPATH"))),
        # pytest finds a test within the package among the sources, and then imports the installed one.
        "PY_IGNORE_IMPORTMISMATCH": "1",
    }


def load_errors(build: Path) -> dict[str, str]:
    """Returns the loader's error for each extension module that tests tried to load and never could."""
    attempts = [line.split("\t", 1) for line in read_text(_home(build) / "loads").split("\n") if "\t" in line]
    loaded = {module for module, error in attempts if not error}
    return {module: error for module, error in attempts if module not in loaded}
