"""Released projects: their sources, their matrix, and the plain commands that build them."""

import json
import shutil
import sys
from pathlib import Path

from benchmarks.timing import CORES
from orchestrator.building import ninja
from orchestrator.building.cmake import tree as cmake

SAMPLES = {"BUILD_GMOCK": "OFF", "gtest_build_samples": "ON"}
"""GoogleTest with its samples."""
LLVM = {"LLVM_TARGETS_TO_BUILD": "", "LLVM_INCLUDE_BENCHMARKS": "OFF", "LLVM_INCLUDE_EXAMPLES": "OFF"}


def find(sources: Path, name: str, build_file: str = "CMakeLists.txt") -> Path:
    found = [path for folder in (sources, Path("/usr/src")) for path in folder.glob(f"{name}*")]
    found = [path for path in found if (path / build_file).exists()]
    if not found:
        sys.exit(f"{sources} has no {name}. Run `apt-get source {name}` there, or pass --sources.")
    return found[0]


def copy(sources: Path, name: str, scratch: Path) -> Path:
    return Path(shutil.copytree(find(sources, name), scratch / "source", symlinks=True))


def plain(tree: Path, build_type: str, variables: dict[str, str]) -> list[list]:
    """The commands that configure, build and test one cell."""
    if build_type == "RelWithAsserts":
        build_type = "RelWithDebInfo"
        variables = variables | {f"CMAKE_{language}_FLAGS_RELWITHDEBINFO": "-O2 -g" for language in ("C", "CXX")}
    variables = variables | {"CMAKE_BUILD_TYPE": build_type, "CMAKE_MAKE_PROGRAM": ninja.program()}
    return [
        [cmake.program("cmake"), "-S", "source", "-B", tree, "-GNinja", *(f"-D{k}={v}" for k, v in variables.items())],
        [ninja.program(), "-C", tree, f"-j{CORES}"],
        [cmake.program("ctest"), "--test-dir", tree, f"-j{CORES}"],
    ]


def write_matrix(scratch: Path, **keys: object) -> None:
    (scratch / "matrix.yaml").write_text(json.dumps({"source": "source", **keys}), encoding="utf-8")
