"""Runners that die, say too little or test the wrong code give gaps, and hide no failure."""

import sys
from pathlib import Path

import pytest

from orchestrator.building.cmake import tree as cmake

ONE_CELL = "build_types: [Debug]\n"
ABORTS = "#include <assert.h>\nint main(int n, char **v) { assert(n == 2); return 0; }\n"


def gaps(run):
    """The reasons of the blocking gaps, by suite."""
    reasons = [gap["reason"] for gap in run.report["gaps"] if gap["blocks"]]
    return {reason.split("`")[1]: reason for reason in reasons if reason.startswith("in the suite")}


def test_a_discovery_that_fails_hides_no_other_test(project):
    discover = 'DISCOVERY_ARGS x DISCOVERY_MATCH "^(.+)$" TEST_NAME "\\\\1" TEST_ARGS "\\\\1"'
    project.write({"aborts.c": ABORTS, "broken.c": "#error\n", "here/CMakeLists.txt": "add_test(cwd test -d ../here)"})
    project.cmake(
        f"""
        add_executable(broken broken.c)
        add_executable(aborts aborts.c)
        discover_tests(COMMAND broken {discover})
        discover_tests(COMMAND echo {discover})
        file(WRITE ${{CMAKE_BINARY_DIR}}/list.cmake "message(FATAL_ERROR cannot)")
        set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${{CMAKE_BINARY_DIR}}/list.cmake)
        string(ASCII 27 escape)
        add_test(NAME "${{escape}}[32m\\tplain" COMMAND aborts)
        add_subdirectory(here)
        """,
        matrix=ONE_CELL,
    )
    run = project("run")
    assert run.tests("Debug") == {
        "x": "passed",
        "cwd": "passed",
        "\x1b[32m\tplain": "crashed",
        "broken, listing its tests": "not-built",
        "list.cmake, listing its tests": "failed",
    }
    assert run.only("assertion")["location"] == {"file": "aborts.c", "line": 2}


def test_runners_that_give_no_whole_answer(project):
    project.may_write = ["h.xml", "seen"]
    listing = 'case "$*" in *list_tests*) printf "A.\\n  b\\n"; '
    scripts = {
        "ctest_killed": f'case "$*" in *show-only*) exec {cmake.program("ctest")} "$@";; esac; kill -9 $$',
        "ctest_silent": "",
        "gtest_silent": "",
        "gtest_killed": listing + "kill -9 $$;; esac; echo '[       OK ] A.b'",
        "gtest_idle": listing + ";; esac",
        "lit_silent": "",
        "lit_half": 'while [ "$1" != -o ]; do shift; done; echo \'{"tests": [\' > "$2"',
        "pytest_silent": "",
    }
    suites = [f"{{runner: {name.split('_')[0]}, name: {name}, program: ./{name}, args: [-V]}}" for name in scripts]
    suites += [
        "{runner: command, name: no_file, args: ['true'], junit: '{build}/none.xml'}",
        "{runner: command, name: half_file, args: [sh, -c, 'echo \"<testsuite>\" > h.xml'], junit: h.xml}",
        "{runner: command, name: killed_once, args: [sh, -c, 'test -e seen || { touch seen; kill -9 $$; }']}",
    ]
    project.write({name: f"#!/bin/sh\n{text}\n" for name, text in scripts.items()})
    run = project.cmake("add_test(NAME t COMMAND false)", "NONE", f"{ONE_CELL}tests: [{', '.join(suites)}]\n")("run")
    assert (run.code, run.findings(), run.tests("Debug")["killed_once"]) == (3, [], "passed")
    assert gaps(run).keys() == {*scripts, "no_file", "half_file"}


def test_a_known_build_error_does_not_excuse_a_whole_suite(project):
    matrix = "tests: [{runner: command, name: all, args: [sh, -c, 'echo no broken; exit 1']}]\n"
    matrix += "known: [{kind: compile, reason: old}]\n"
    run = project.write({"b.c": "#error\n"}).cmake("add_executable(broken b.c)", matrix=ONE_CELL + matrix)("run")
    assert (run.code, list(gaps(run))) == (3, ["all"])


def test_sanitizer_reports_outside_tests_in_a_folder_with_a_colon(project):
    project.may_write = ["r.xml"]
    project.folder = project.folder / "a:b"
    project.out = project.folder / ".buildparity"
    shifts = [f"int {name}(void) {{ volatile int bits = 31; return 2 << bits; }}\n" for name in ("a", "b", "c", "d")]
    load = "import atexit, ctypes, os\nunit = ctypes.CDLL(os.environ['UNIT'])\n"
    tests = "unit.a()\natexit.register(unit.b)\ndef test_fine(): pass\ndef test_own(): unit.c()\n"
    script = load + "unit.d()\nopen('r.xml', 'w').write('<testsuite><testcase name=\"x\"/></testsuite>')\n"
    env = "env: {UNIT: '{build}/libunit.so'}"
    matrix = f"""{ONE_CELL}sanitizers: [undefined]
tests:
  - {{runner: pytest, args: [test_a.py], {env}}}
  - {{runner: command, name: own, args: ['{sys.executable}', script.py], junit: r.xml, {env}}}
"""
    project.write({"unit.c": "".join(shifts), "test_a.py": load + tests, "script.py": script})
    run = project.cmake("add_library(unit SHARED unit.c)", matrix=matrix)("run")
    assert {
        str(finding["location"]["line"]) + finding["location"]["file"]: finding["tests"] for finding in run.findings()
    } == {
        "1unit.c": ["test_a.py"],
        "2unit.c": ["pytest, after its last test"],
        "3unit.c": ["test_a.py::test_own"],
        "4unit.c": ["own"],
    }
    assert gaps(run) == {}


@pytest.mark.skipif(not list(Path("/lib").glob("*/libc.so.6")), reason="needs glibc")
def test_tests_that_load_another_builds_code(project, tmp_path):
    (other := tmp_path / "site-packages").mkdir()
    project.write(
        {
            "unit.c": "int f(void) { return 0; }\nvoid PyInit_ext(void) {}\n",
            "p.c": "int f(void);\nint main(void) { return f(); }\n",
        }
    )
    for name in ("libunit.so", "ext.so", "unrelated/ext.so"):
        (other / name).parent.mkdir(exist_ok=True)
        assert project.call("cc", "-shared", "-fPIC", "-O2", "unit.c", "-o", other / name).code == 0
    assert project.call("cc", "p.c", f"-L{other}", "-lunit", f"-Wl,-rpath,{other}", "-o", other / "tool").code == 0
    stripped = "strip -o ../libunit.so $0/libunit.so; LD_LIBRARY_PATH=$PWD/.. $0/p"
    opens = f"'{sys.executable}', -c, 'import ctypes, sys; ctypes.CDLL(sys.argv[1])'"
    matrix = f"""{ONE_CELL}tests:
  - {{runner: ctest, name: path, env: {{LD_LIBRARY_PATH: '{other}'}}}}
  - {{runner: command, name: installed, args: [{opens}, '{other}/ext.so']}}
  - {{runner: command, name: namesake, args: [{opens}, '{other}/unrelated/ext.so']}}
  - {{runner: command, name: own, args: [{opens}, '{{build}}/ext.so']}}
  - {{runner: command, name: relative, args: [{opens}, ./ext.so], cwd: '{other}'}}
  - {{runner: command, name: own_relative, args: [{opens}, ./ext.so], cwd: '{{build}}'}}
  - {{runner: command, name: moved, args: [env, -C, '{other}', {opens}, ./ext.so]}}
  - {{runner: command, name: tool, args: ['{other}/tool']}}
  - {{runner: command, name: copy, args: [sh, -c, '{stripped}', '{{build}}']}}
"""
    body = """
        add_library(unit SHARED unit.c)
        add_library(ext MODULE unit.c)
        set_target_properties(ext PROPERTIES PREFIX "")
        add_executable(p p.c)
        target_link_libraries(p unit)
        add_test(NAME p COMMAND p)
    """
    run = project.cmake(body, matrix=matrix)("run")
    assert (run.code, run.findings(), gaps(run).keys()) == (3, [], {"path", "installed", "relative"})
    assert [gap["blocks"] for gap in run.report["gaps"] if "`moved`" in gap["reason"]] == [False]
    assert f"{other}/libunit.so" in gaps(run)["path"]
