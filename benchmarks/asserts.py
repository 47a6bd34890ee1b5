"""What the list of asserts and the search for side effects cost."""

import json
import shutil
import sys
import time
from pathlib import Path

from benchmarks.released import LLVM, SAMPLES, copy, find, plain, write_matrix
from benchmarks.timing import BUILDPARITY, PAIRS, Cost, show_pairs, timed, watched
from orchestrator.kinds import KINDS

LEVELDB = {"LEVELDB_BUILD_TESTS": "OFF", "LEVELDB_BUILD_BENCHMARKS": "OFF"}
OTHER_AUDITS_OFF = {name: "off" for name, kind in KINDS.items() if kind.audit and name != "side-effect"}


def _share_of_a_build(scratch: Path, name: str, variables: dict[str, str]) -> None:
    """A run of four built cells that must find the answers, less one that has them cached."""
    run = [[*BUILDPARITY, "run"]]
    write_matrix(scratch, cmake=variables, tests=[], severity=OTHER_AUDITS_OFF)
    timed(run, scratch)
    configure, build, _ = plain(scratch / "one", "RelWithDebInfo", variables)
    found, cached = [], []
    for _ in range(PAIRS):
        timed([configure], scratch)
        one = timed([build], scratch)
        shutil.rmtree(scratch / "one")
        shutil.rmtree(scratch / ".buildparity/cache/answers")
        cold, warm = timed(run, scratch), timed(run, scratch)
        found.append((Cost(cold.wall - warm.wall, cold.cpu - warm.cpu), one))
        cached.append((warm, one))
    show_pairs(f"{name}: the list and the side effects", found)
    show_pairs(f"{name}: a whole run with nothing changed", cached)


def cost(sources: Path, scratch: Path) -> None:
    """Against one RelWithDebInfo build."""
    for name, variables in (("googletest", SAMPLES), ("leveldb", LEVELDB)):
        copy(sources, name, scratch / name)
        _share_of_a_build(scratch / name, name, variables)


def memory(sources: Path, scratch: Path) -> None:
    llvm = find(sources, "llvm", "llvm/CMakeLists.txt")
    keys = {"root": str(llvm), "source": str(llvm / "llvm"), "targets": ["LLVMSupport"], "severity": OTHER_AUDITS_OFF}
    write_matrix(scratch, cmake=LLVM | {"LLVM_ENABLE_ASSERTIONS": "ON"}, build_types=["RelWithAsserts"], **keys)
    peak = watched(sys.executable, ["check"], scratch).megabytes
    rows = json.loads((scratch / ".buildparity/report.json").read_bytes())["asserts"]
    print(f"  LLVM's Support library, {sum(bool(row['live']) for row in rows)} live asserts: {peak:.0f} MB")


def page(scratch: Path) -> None:
    """The report of a generated project with 50,000 asserts, in Chromium."""
    from playwright.sync_api import sync_playwright

    source = scratch / "source"
    source.mkdir()
    for file in range(500):
        lines = (f"void f{file}_{n}(int level) {{ assert(level != {file * 100 + n}); }}\n" for n in range(100))
        (source / f"f{file}.c").write_text("#include <assert.h>\n" + "".join(lines))
    head = "cmake_minimum_required(VERSION 3.20)\nproject(generated C)\n"
    (source / "CMakeLists.txt").write_text(head + "file(GLOB files *.c)\nadd_library(generated ${files})\n")
    write_matrix(scratch, build_types=["Debug"])
    timed([[*BUILDPARITY, "check"]], scratch)
    report = scratch / ".buildparity/report.html"
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        started = time.perf_counter()
        tab.goto(report.as_uri())
        tab.locator("#assert-matches", has_text="500 files").wait_for()
        opened = time.perf_counter()
        tab.locator("#assert-search").fill("!= 49999")
        tab.locator("#assert-files", has_text="level != 49999").wait_for()
        searched = time.perf_counter()
    size = report.stat().st_size / 1e6
    print(f"  {size:.1f} MB; open in {opened - started:.2f} s; a search in {searched - opened:.2f} s")
