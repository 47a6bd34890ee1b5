"""Released projects: buildparity beside a plain loop of cmake, ninja and ctest over the same cells."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.released import LLVM, SAMPLES, copy, find, plain, write_matrix
from benchmarks.timing import BUILDPARITY, CORES, PAIRS, Cost, own_peak_megabytes, show_floor, show_pairs, timed
from orchestrator.building import ninja

TYPES = ["Release", "RelWithDebInfo", "RelWithAsserts", "Debug"]
RUN = [[*BUILDPARITY, "run"]]
_LOOK_AT_EACH_FILE = "import os\nfor top, _, names in os.walk('.'): [os.lstat(f'{top}/{name}') for name in names]"
Pairs = list[tuple[Cost, Cost]]


def _loop(scratch: Path, variables: dict[str, str], abi: bool, env: dict[str, str]) -> Cost:
    commands = []
    for build_type in TYPES:
        for flag in ["-DUNREAD_ABI_CHECKS", ""] if abi else [""]:
            flags = {"CMAKE_C_FLAGS": flag, "CMAKE_CXX_FLAGS": flag}
            commands += plain(scratch / "loop" / f"{build_type}{flag}", build_type, variables | flags)
    cost = timed(commands, scratch, env)
    shutil.rmtree(scratch / "loop")
    return cost


def _cold_pair(scratch: Path, variables: dict[str, str], abi: bool, **keys: object) -> tuple[Cost, Cost]:
    """From empty trees and an empty cache."""
    write_matrix(scratch, cmake=variables, **keys | ({"abi_checks": {"define": "UNREAD_ABI_CHECKS"}} if abi else {}))
    shutil.rmtree(scratch / ".buildparity", ignore_errors=True)
    loop = _loop(scratch, variables, abi, keys.get("env", {}))
    return timed(RUN, scratch, exits=(0, 1)), loop


def _show_cold(scratch: Path, pairs: Pairs) -> None:
    show_pairs("cold, against the loop", pairs)
    show_floor(pairs)
    report = json.loads((scratch / ".buildparity/report.json").read_bytes())
    if failed := [cell["id"] for cell in report["cells"] if cell["status"] != "passed"]:
        sys.exit(f"These cells did not pass: {failed}")
    total, shared = (sum(cell["compiled"][key] for cell in report["cells"]) for key in ("compilations", "shared"))
    busy = sum(ours.cpu for ours, _ in pairs) / sum(ours.wall for ours, _ in pairs) / CORES
    print(f"  {shared} of {total} compilations shared; cores busy {busy:.0%} of the time")


def _cold(scratch: Path, variables: dict[str, str], abi: bool, **keys: object) -> None:
    _show_cold(scratch, [_cold_pair(scratch, variables, abi, **keys) for _ in range(PAIRS)])


def cmocka(sources: Path, scratch: Path) -> None:
    copy(sources, "cmocka", scratch)
    _cold(scratch, {"UNIT_TESTING": "ON"}, abi=True)


def cjson(sources: Path, scratch: Path) -> None:
    copy(sources, "cjson", scratch)
    (scratch / "noxfile.py").write_text("from orchestrator.sessions import register\n\nregister('matrix.yaml')\n")
    cold, again, new_trees, sessions, starts = [], [], [], [], []
    for _ in range(PAIRS):
        ours, loop = _cold_pair(scratch, {}, abi=True)
        cold.append((ours, loop))
        again.append((timed(RUN, scratch), loop))
        timed([[*BUILDPARITY, "clean"]], scratch)
        new_trees.append((timed(RUN, scratch), loop))
        shutil.rmtree(scratch / ".buildparity")
        sessions.append((timed([[sys.executable, "-m", "nox", "-j", "2"]], scratch), ours))
        starts.append((timed([[sys.executable, "-m", "nox", "--list"]], scratch), ours))
    _show_cold(scratch, cold)
    show_pairs("again, nothing changed", again)
    show_pairs("new trees, warm cache", new_trees)
    show_floor(new_trees)
    show_pairs("nox -j 2, against buildparity run", sessions)
    show_pairs("  starting nox and loading the matrix once", starts)


def googletest(sources: Path, scratch: Path) -> None:
    copy(sources, "googletest", scratch)
    _cold(scratch, SAMPLES, abi=True, tests=[])  # the samples are not registered with ctest


def double_conversion(sources: Path, scratch: Path) -> None:
    copy(sources, "double-conversion", scratch)
    _cold(scratch, {"BUILD_TESTING": "ON"}, abi=False)


def json_c(sources: Path, scratch: Path) -> None:
    copy(sources, "json-c", scratch)
    _cold(scratch, {"BUILD_STATIC_LIBS": "OFF"}, abi=False, env={"USE_VALGRIND": "0"})


def llvm(sources: Path, scratch: Path) -> None:
    """FileCheck and its tests, from the whole of LLVM's sources, in two cells."""
    root = find(sources, "llvm", "llvm/CMakeLists.txt")
    targets, cells = ["FileCheck", "not", "count", "llvm-config", "split-file"], ["Release", "RelWithAsserts"]
    write_matrix(
        scratch,
        root=str(root),
        source=str(root / "llvm"),
        build_types=cells,
        overrides=[{"when": {"asserts": "on"}, "cmake": {"LLVM_ENABLE_ASSERTIONS": "ON"}}],
        cmake=LLVM,
        flags=["-O0", "-g1"],
        targets=targets,
        tests=[{"runner": "lit", "program": "{build}/bin/llvm-lit", "args": ["{build}/test/FileCheck"]}],
        audits={"public_headers": [str(root / "llvm/include/llvm" / name) for name in ("ADT", "Support")]},
    )
    print(f"  the first run: {own_peak_megabytes(['run'], scratch):.0f} MB in buildparity's own process", flush=True)
    commands = []
    for tree in (scratch / ".buildparity/cells" / cell / "build" for cell in cells):
        commands += [[ninja.program(), "-C", tree, *targets], [tree / "bin/llvm-lit", "-q", tree / "test/FileCheck"]]
    # LLVM's header for Windows is among the public ones, which is a blocking gap.
    pairs, looks = [], []
    for _ in range(PAIRS):
        pairs.append((timed(RUN, scratch, exits=(3,)), base := timed(commands, scratch)))
        looks.append((timed([[sys.executable, "-c", _LOOK_AT_EACH_FILE]], root), base))
    show_pairs("again, against ninja and lit", pairs)
    show_floor(pairs)
    show_pairs("  one lstat of each file, in bare Python", looks)
    print(f"  with nothing changed: {own_peak_megabytes(['run'], scratch):.0f} MB", flush=True)


def check(sources: Path, scratch: Path) -> None:
    """`check`, as a share of one RelWithDebInfo build of GoogleTest with its samples."""
    source = copy(sources, "googletest", scratch)
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "base"]):
        subprocess.run(["git", *command], cwd=source, check=True)
    with (source / "googletest/samples/sample1_unittest.cc").open("a") as sample:
        sample.write("int changed;\n")
    configure, build, _ = plain(scratch / "ci", "RelWithDebInfo", SAMPLES)
    write_matrix(scratch, cmake=SAMPLES, build_types=["RelWithDebInfo"], tests=[])
    gate = [*BUILDPARITY, "check", "--build-dir", "ci", "--out"]
    whole, since = [], []
    for number in range(PAIRS):
        shutil.rmtree(scratch / "ci", ignore_errors=True)
        timed([configure], scratch)
        one = timed([build], scratch)
        whole.append((timed([[*gate, f"whole{number}"]], scratch), one))
        since.append((timed([[*gate, f"since{number}", "--since", "HEAD"]], scratch), one))
    show_pairs("check --build-dir", whole)
    show_pairs("the same with --since, one sample changed", since)
    show_floor(since)
