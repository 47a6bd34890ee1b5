"""Passes a cell's `cmake` variables to a CMake that the project's own scripts run."""

from __future__ import annotations

import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

from orchestrator.building.cmake.arguments import cmake_program
from orchestrator.building.cmake.tree import FOR_ANY_PROJECT, unused_variables
from orchestrator.building.wrapped.wrapper import Wrapper
from orchestrator.matrix.cells import Cell, variable_name
from orchestrator.project import Project
from orchestrator.sources.files import read_text

# The wrapper stands for the compilers that these name.
_COMPILER = re.compile(r"CMAKE_(C|CXX)_COMPILER")


def definitions(cell: Cell, wrapper: Wrapper) -> list[str]:
    """Returns the cell's `-D` arguments, with the wrapper in place of each compiler."""
    variables = dict(cell.cmake)
    for key, value in cell.cmake.items():
        if _COMPILER.fullmatch(variable_name(key)):
            variables[key] = str(wrapper.bin / Path(value).name)
    return [f"-D{name}={value}" for name, value in variables.items()]


def install(project: Project, cell: Cell, wrapper: Wrapper, required: Path | None = None) -> None:
    """Puts a `cmake` beside the wrapped compilers. `required` is a CMake that the project asks for."""
    real = str(required if required and not project.spec.cmake_program else cmake_program(project))
    # Binding generators strip an optimized module, which would leave a crash without its site.
    keeps_symbols = f"-DCMAKE_STRIP={shutil.which('true') or ''}"
    words = [shlex.quote(word) for word in (keeps_symbols, *definitions(cell, wrapper))]
    values = {
        "@CMAKE@": shlex.quote(shutil.which(real) or real),
        "@DEFINITIONS@": " ".join(words),
        "@ANY_DEFINITION@": " | ".join(words),
        "@RUNS@": shlex.quote(str(wrapper.home / "cmake-runs")),
    }
    script = Path(__file__).with_name("cmake-shim.sh").read_text(encoding="utf-8")
    (wrapper.bin / "cmake").write_text(re.sub("|".join(values), lambda name: values[name[0]], script), encoding="utf-8")
    (wrapper.bin / "cmake").chmod(0o755)


def unused(cell: Cell, wrapper: Wrapper, output: str, has_cmake_tree: bool) -> list[str]:
    """Lists the cell's variables that no CMake of the build has used."""
    names = [name for name in map(variable_name, cell.cmake) if not FOR_ANY_PROJECT.match(name)]
    runs = read_text(wrapper.home / "cmake-runs").count("\n") or int(has_cmake_tree)
    heading = "Manually-specified"
    ignored = Counter(name for part in output.split(heading)[1:] for name in unused_variables(heading + part))
    return [name for name in names if ignored[name] >= runs]
