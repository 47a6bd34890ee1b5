"""Released projects: buildparity beside a plain loop of cmake, ninja and ctest over the same cells."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.released import SAMPLES, copy, plain, write_matrix
from benchmarks.timing import BUILDPARITY, CORES, Cost, show, timed

TYPES = ["Release", "RelWithDebInfo", "RelWithAsserts", "Debug"]


def _loop(scratch: Path, variables: dict[str, str], abi: bool, cached: bool) -> Cost:
    commands = []
    if cached:
        variables = variables | {f"CMAKE_{language}_COMPILER_LAUNCHER": "ccache" for language in ("C", "CXX")}
    for build_type in TYPES:
        for flag in ["-DUNREAD_ABI_CHECKS", ""] if abi else [""]:
            flags = {"CMAKE_C_FLAGS": flag, "CMAKE_CXX_FLAGS": flag}
            commands += plain(scratch / "loop" / f"{build_type}{flag}", build_type, variables | flags)
    cost = timed(commands, scratch, {"CCACHE_DIR": str(scratch / "loop/ccache")})
    shutil.rmtree(scratch / "loop")
    return cost


def _compare(scratch: Path, variables: dict[str, str], abi: bool, target: float, **keys: object) -> tuple[Cost, Cost]:
    write_matrix(scratch, cmake=variables, **keys | ({"abi_checks": {"define": "UNREAD_ABI_CHECKS"}} if abi else {}))
    loop = show("plain loop", _loop(scratch, variables, abi, cached=False))
    cold = show("buildparity run", timed([[*BUILDPARITY, "run"]], scratch), loop, target)
    show("plain loop with default ccache", _loop(scratch, variables, abi, cached=True), loop)
    cells = [cell["compiled"] for cell in json.loads((scratch / ".buildparity/report.json").read_bytes())["cells"]]
    total, shared = (sum(cell[key] for cell in cells) for key in ("compilations", "shared"))
    # What the loop would cost if it did only the distinct share of its work, with no core idle.
    limit = loop.cpu * (total - shared) / total / CORES
    print(f"  {shared} of {total} compilations shared; {cold.wall / limit:.2f} times the limit of {limit:.1f} s")
    print(f"  cores busy {cold.cpu / cold.wall / CORES:.0%} of the time")
    return loop, cold


def cjson(sources: Path, scratch: Path) -> None:
    copy(sources, "cjson", scratch)
    loop, cold = _compare(scratch, {}, abi=True, target=0.55)
    show("again, nothing changed", timed([[*BUILDPARITY, "run"]], scratch), loop, 0.05)
    timed([[*BUILDPARITY, "clean"]], scratch)
    show("new trees, warm cache", timed([[*BUILDPARITY, "run"]], scratch), loop, 0.30)
    shutil.rmtree(scratch / ".buildparity")
    (scratch / "noxfile.py").write_text("from orchestrator.sessions import register\n\nregister('matrix.yaml')\n")
    show("nox -j 2, against buildparity run", timed([[sys.executable, "-m", "nox", "-j", "2"]], scratch), cold, 1.15)


def googletest(sources: Path, scratch: Path) -> None:
    copy(sources, "googletest", scratch)
    _compare(scratch, SAMPLES, abi=True, target=0.65, tests=[])  # the samples are not registered with ctest


def double_conversion(sources: Path, scratch: Path) -> None:
    copy(sources, "double-conversion", scratch)
    _compare(scratch, {"BUILD_TESTING": "ON"}, abi=False, target=1.05)


def check(sources: Path, scratch: Path) -> None:
    """`check` and the audits, as shares of one RelWithDebInfo build of GoogleTest with its samples."""
    source = copy(sources, "googletest", scratch)
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "base"]):
        subprocess.run(["git", *command], cwd=source, check=True)
    configure, build, _ = plain(scratch / "ci", "RelWithDebInfo", SAMPLES)
    timed([configure], scratch)
    one = show("one RelWithDebInfo build", timed([build], scratch))
    write_matrix(scratch, cmake=SAMPLES, build_types=["RelWithDebInfo"], tests=[])
    gate = [*BUILDPARITY, "check", "--build-dir", "ci", "--out"]
    show("check --build-dir", timed([[*gate, "whole"]], scratch), one, 0.75)

    with (source / "googletest/samples/sample1_unittest.cc").open("a") as sample:
        sample.write("int changed;\n")
    timed([build], scratch)
    show("check --since, one sample changed", timed([[*gate, "since", "--since", "HEAD"]], scratch), one, 0.15)

    # On a built tree, so that the noise of a build does not drown the difference.
    run = [[*BUILDPARITY, "run"]]
    timed(run, scratch)
    shutil.rmtree(scratch / ".buildparity/cache/audits")
    audited = timed(run, scratch)
    kinds = ("ndebug", "vacuous-test", "inert-setting", "layout", "abi-guard", "consumer", "macro-policy")
    write_matrix(scratch, cmake=SAMPLES, build_types=["RelWithDebInfo"], tests=[], severity=dict.fromkeys(kinds, "off"))
    bare = timed(run, scratch)
    show("the default audits, nothing remembered", Cost(audited.wall - bare.wall, audited.cpu - bare.cpu), one, 0.10)
