"""`compare`: what tests print and write must be the same in all cells."""

import json
import shutil

import pytest

PLAN = r"""
#include <stdio.h>
#include <time.h>
#include <unistd.h>
int warps(void);
int main(int argc, char **argv) {
  time_t now = time(0);
  fprintf(stderr, "a log that is not compared: %d\n", warps());
  if (argv[1][0] == 'w') printf("tiles = 8\nwarps = %d\n", warps());
  if (argv[1][0] == 'c') printf("%s is process %d, at %p, since %ld or %s", argv[0], getpid(), &argc, now, ctime(&now));
  if (argv[1][0] == 'r') printf("ratio = %.15f\n", 0.25 + warps() * 1e-14);
  if (argv[1][0] == 'f') fprintf(fopen("kernel.ptx", "w"), "// by %d\nwarps %d\n", getpid(), warps());
  for (int line = 0; argv[1][0] == 'l' && line < 100000; ++line) printf("line %d\n", line == 90000 ? warps() : line);
  return 0;
}
"""
WARPS = "int warps(void) {\n#ifdef NDEBUG\n  return 2;\n#else\n  return 4;\n#endif\n}\n"


def plan(project, tests, suite="runner: ctest, compare: [stdout], tolerance: 1e-9"):
    body = "add_executable(plan plan.c warps.c)\n" + "".join(
        f"add_test(NAME {name} COMMAND plan {name})\n" for name in tests
    )
    project.write({"plan.c": PLAN, "warps.c": WARPS, ".gitignore": ".buildparity\n"})
    return project.cmake(body, matrix=f"build_types: [Release, Debug]\ntests: [{{{suite}}}]\n")


def test_only_a_real_difference_in_standard_output_is_a_finding(project):
    run = plan(project, ["warps", "clock", "ratio"])("run")
    finding = run.only()
    assert (finding["kind"], finding["tests"], finding["when"]) == ("output", ["warps"], [{"asserts": "on"}])
    assert finding["details"] == ["warps differs at line 2:", "Release: warps = 2", "Debug: warps = 4"]

    exact = plan(project, ["clock", "ratio"], "runner: ctest, compare: stdout")("run")
    assert exact.only()["tests"] == ["ratio"]


def test_files_are_compared_and_a_glob_that_matches_nothing_is_a_gap(project):
    run = plan(project, ["file"], "runner: ctest, name: gen, compare: ['{build}/*.ptx']")("run")
    assert run.only()["details"] == ["gen/kernel.ptx differs at line 2:", "Release: warps 2", "Debug: warps 4"]
    typo = plan(project, ["file"], "runner: ctest, compare: ['{build}/*.pxt']")("run")
    assert (typo.code, typo.report["gaps"][0]["check"]) == (3, "output")


def test_a_long_output_is_cut_in_the_result_and_still_compared(project):
    finding = plan(project, ["long"], "runner: ctest, compare: [stdout]")("run").only()
    assert finding["details"][0] == "long differs at line 90001:"
    assert (project.out / "cells/Debug/result.json").stat().st_size < 1_000_000
    for cell in ("Release", "Debug"):
        shutil.rmtree(project.out / "cells" / cell / "logs")
    elsewhere = project("report").only()
    assert (elsewhere["id"], "past the part" in elsewhere["details"][0]) == (finding["id"], True)


def test_pytest_compares_what_python_and_c_print(project):
    tests = "import ctypes, os\nlib = ctypes.CDLL(os.environ['LIB'])\ndef test_python(): print(lib.warps())\n"
    tests += "def test_c(): ctypes.CDLL(None).printf(b'%d', lib.warps())\ndef test_same(): print(os.getpid())\n"
    suite = "{runner: pytest, compare: [stdout], env: {LIB: '{build}/libwarps.so', PYTHONDONTWRITEBYTECODE: '1'}}"
    project.write({"warps.c": WARPS, "test_plan.py": tests})
    run = project.cmake(
        "add_library(warps MODULE warps.c)\n", matrix=f"build_types: [Release, Debug]\ntests: [{suite}]"
    )("run")
    assert run.only()["tests"] == ["test_plan.py::test_c", "test_plan.py::test_python"]


@pytest.mark.slow
def test_bisect_finds_the_commit_and_the_file_of_a_difference(project):
    good = plan(project, ["warps"]).write({"warps.c": "int warps(void) { return 1; }\n"}).commit()
    project.write({"warps.c": "int warps(void) { return 3; }\n"}).commit("the output changes in all cells")
    culprit = project.write({"warps.c": WARPS}).commit()
    project.write({"plan.c": PLAN.replace("tiles = 8", "tiles = 9")}).commit()
    name = project("run").only()["id"]
    for option, key, value in [(["--good", good], "commit", culprit), (["--files"], "file", "warps.c")]:
        run = project("bisect", name, *option)
        assert run.code == 0, run
        assert json.loads((project.out / "bisect.json").read_bytes())[key] == value


def test_an_accepted_compile_error_elsewhere_leaves_the_comparison_on(project):
    plan(project, ["warps"]).write({"demo.c": "int main(void) { return window; }\n"})
    for name, line in [
        ("CMakeLists.txt", "add_executable(demo demo.c)"),
        ("matrix.yaml", "known: [{kind: compile, reason: old}]"),
    ]:
        project.write({name: f"{(project.folder / name).read_text()}{line}\n"})
    run = project("run")
    assert (run.code, run.only("output")["tests"]) == (1, ["warps"])
