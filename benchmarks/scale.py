"""Generated inputs: start-up, very many tests, many cells, a large project and a flood of output."""

import json
import random
import shutil
import sys
import time
from pathlib import Path

from benchmarks.timing import BUILDPARITY, CORES, PAIRS, Cost, show, show_pairs, timed, watched
from orchestrator.findings.when import explain
from orchestrator.matrix.config import Spec
from orchestrator.matrix.expand import expand

HEAD = "cmake_minimum_required(VERSION 3.20)\nproject(generated C)\nenable_testing()\n"


def listing(scratch: Path) -> None:
    (scratch / "CMakeLists.txt").write_text(HEAD)
    (scratch / "matrix.yaml").write_text("abi_checks: {option: ABI}\n")
    model = [sys.executable, "-c", "import pydantic\nclass M(pydantic.BaseModel):\n  x: int\nM(x=1)"]
    rounds = [[timed([command], scratch) for command in (model, [*BUILDPARITY, "list"])] for _ in range(15)]
    base = show("import pydantic and build a model, best of 15", min(pair[0] for pair in rounds))
    show("buildparity list, best of 15", min(pair[1] for pair in rounds), base)


def _junit(path: Path, tests: int, failing: bool) -> None:
    with path.open("w") as file:
        file.write(f'<testsuite name="suite" tests="{tests}">\n')
        for n in range(tests):
            case = f'<testcase classname="module{n // 100}" name="test_{n}" time="0.01"'
            failure = f"<failure>unit: src/f{n % 7000}.c:{n % 90 + 1}: run: Assertion `n > 0' failed.</failure>"
            file.write(f"{case}>{failure}</testcase>\n" if failing and n % 100 == 0 else f"{case}/>\n")
        file.write("</testsuite>\n")


def diff(scratch: Path) -> None:
    cells = expand(Spec(abi_checks={"define": "A"}, compilers=["gcc", "clang"]))
    arguments = ["diff", *(f"{cell.id}={cell.id}.xml" for cell in cells)]
    costs = []
    for tests in (10_000, 100_000):
        for cell in cells:
            _junit(scratch / f"{cell.id}.xml", tests, cell.settings["asserts"] == "on")
        costs.append(timed([[*BUILDPARITY, *arguments]], scratch, exits=(1,)))
    parse = "import glob, xml.etree.ElementTree as E\nfor file in glob.glob('*.xml'): E.parse(file)"
    commands = [*BUILDPARITY, *arguments], [sys.executable, "-c", parse]
    pairs = [tuple(timed([command], scratch, exits=(0, 1)) for command in commands) for _ in range(PAIRS)]
    show_pairs("16 files of 100,000 tests, against ElementTree", pairs)
    show("against a tenth of the tests", costs[1], costs[0])
    page = (scratch / ".buildparity/report.html").stat().st_size / 1e6
    print(f"  peak memory {watched(sys.executable, arguments, scratch).megabytes:.0f} MB; page {page:.2f} MB")
    _browse(scratch / ".buildparity/report.html")


def _browse(report: Path) -> None:
    from playwright.sync_api import sync_playwright

    # Until the rows are drawn, and without the time that playwright takes to ask.
    search = """async (query) => {
      const started = performance.now(), box = document.getElementById("filter");
      box.value = query;
      box.dispatchEvent(new Event("input"));
      await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
      return (performance.now() - started) / 1000;
    }"""
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        started = time.perf_counter()
        tab.goto(report.as_uri())
        tab.locator("#matches", has_text="fail or differ").wait_for()
        opened = time.perf_counter() - started
        tab.evaluate(search, "test_99999")
        tab.locator("#test-rows", has_text="module999.test_99999").wait_for()
        complete = time.perf_counter() - started
        slowest = max(tab.evaluate(search, query) for query in ("t", "module7::test", "fail", "nothing", ""))
    print(f"  it opens in {opened:.2f} s and has all tests after {complete:.2f} s; slowest filter {slowest:.2f} s")


def when(_scratch: Path) -> None:
    axes = {name: {"a": {}, "b": {}} for name in "uvwx"} | {"y": {value: {} for value in "abcd"}}
    cells = [cell.settings for cell in expand(Spec(axes=axes))]
    chance = random.Random(1)
    patterns = {
        "two selectors": [cell["asserts"] == cell["optimized"] or cell["u"] + cell["y"] == "ac" for cell in cells],
        "no pattern": [chance.random() < 0.5 for _ in cells],
    }
    for name, fails in patterns.items():
        started = time.perf_counter()
        explain(
            *([cell for cell, failed in zip(cells, fails, strict=True) if failed == side] for side in (True, False))
        )
        print(f"  {len(cells)} cells over six axes, {name}: {time.perf_counter() - started:.3f} s")


def _generate(folder: Path, files: int, tests: int) -> None:
    folder.mkdir()
    lines = [HEAD]
    for group in range(files // 100):
        names = [f"f{group}_{n}" for n in range(99)]
        for name in names:
            (folder / f"{name}.c").write_text(
                f"#include <assert.h>\nint {name}(int n) {{ assert(n % 100); return 0; }}\n"
            )
        main = f"#include <stdlib.h>\nint f{group}_0(int);\n"
        main += f"int main(int c, char **v) {{ return f{group}_0(atoi(v[1])); }}\n"
        (folder / f"main{group}.c").write_text(main)
        lines.append(f"add_executable(p{group} main{group}.c {' '.join(f'{name}.c' for name in names)})\n")
        lines += [f"add_test(NAME t{group}_{n} COMMAND p{group} {n})\n" for n in range(tests * 100 // files)]
    (folder / "CMakeLists.txt").write_text("".join(lines))
    (folder / "matrix.yaml").write_text("build_types: [Release, Debug]\n")


def large(scratch: Path) -> None:
    """About 1% of the tests fail in one of two cells. Ten times the work should take ten times as long, or less."""
    earlier: list[Cost | None] = [None, None]
    for files, tests in ((200, 500), (2000, 5000)):
        _generate(folder := scratch / str(files), files, tests)
        for index, state in enumerate(("cold", "again")):
            cost = timed([[*BUILDPARITY, "run"]], folder, exits=(1,))
            earlier[index] = show(f"{files} files, {tests} tests, {state}", cost, earlier[index])


def flood(scratch: Path) -> None:
    (scratch / "matrix.yaml").write_text("build_types: [Debug]\nreruns: 0\n")
    for megabytes in (1, 100):
        command = f"yes a line of chatter that goes on | head -c {megabytes}000000; exit 1"
        (scratch / "CMakeLists.txt").write_text(f'{HEAD}add_test(NAME flood COMMAND sh -c "{command}")\n')
        print(
            f"  {megabytes} MB of test output: peak memory {watched(sys.executable, ['run'], scratch).megabytes:.0f} MB"
        )


_ABORTING_TESTS = """import ctypes, os, pytest
half = ctypes.CDLL(os.environ["LIB"]).half
@pytest.mark.parametrize("number", range(2000))
def test_half(number):
    assert half(number * 2 + (number % 200 == 100)) == number
"""


def pytest_aborts(scratch: Path) -> None:
    """2,000 tests in one file, of which ten stop at an assertion. The tree is built and audited already."""
    (scratch / "half.c").write_text(
        "#include <assert.h>\nint half(int n) {\n  assert(n % 2 == 0);\n  return n / 2;\n}\n"
    )
    (scratch / "test_half.py").write_text(_ABORTING_TESTS)
    (scratch / "CMakeLists.txt").write_text(HEAD + "add_library(half MODULE half.c)\n")
    env = {"LIB": str(scratch / ".buildparity/cells/Debug/build/libhalf.so"), "PYTHONDONTWRITEBYTECODE": "1"}
    suite = {"runner": "pytest", "program": sys.executable, "args": ["-n", str(CORES), "test_half.py"], "env": env}
    (scratch / "matrix.yaml").write_text(json.dumps({"build_types": ["Debug"], "tests": [suite]}))
    ours = [[*BUILDPARITY, "run"]]
    plain = [[sys.executable, "-m", "pytest", *suite["args"], "--max-worker-restart=100", "-p", "no:cacheprovider"]]
    timed(ours, scratch, exits=(1,))
    pairs = [(timed(ours, scratch, exits=(1,)), timed(plain, scratch, env, exits=(1,))) for _ in range(PAIRS)]
    show_pairs("a whole run, against pytest -n", pairs)
