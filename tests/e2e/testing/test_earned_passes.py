"""Test programs and commands whose exit status or output looks better than what happened."""

import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

NO_AUDITS = "severity: {side-effect: off, layout: off, ndebug: off, vacuous-test: off}\nreruns: 0\n"
ONE_CELL = "build_types: [Debug]\n" + NO_AUDITS
ACCEPT_ALL = "known: [{test: '*', reason: old}]\n"
FRAMEWORKS = {
    "gtest": ("gtest/gtest.h", "TEST(A, old) { FAIL(); }\nTEST(A, later) {}", "gtest_main gtest pthread"),
    "catch2": ("catch2/catch.hpp", 'TEST_CASE("old") { CHECK(0); }\nTEST_CASE("later") {}', "Catch2WithMain"),
    "doctest": ("doctest/doctest.h", 'TEST_CASE("old") { CHECK(0); }\nTEST_CASE("later") {}', ""),
    "boost": (
        "boost/test/unit_test.hpp",
        'BOOST_AUTO_TEST_CASE(leaves) { if (getenv("LEAVE")) exit(0); }\nBOOST_AUTO_TEST_CASE(later) {}',
        "boost_unit_test_framework",
    ),
}
DEFINES = "DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN BOOST_TEST_MODULE=unit BOOST_TEST_DYN_LINK"
ABORTS = "#include <assert.h>\nint main(int argc, char **argv) { assert(argc > 5); return argc > 5; }\n"
REPORT = "echo '<testsuite><testcase name=\"a\"/></testsuite>' >r.xml"


def with_framework(project, framework, entries, matrix):
    header, tests, libraries = FRAMEWORKS[framework]
    if not Path("/usr/include", header).exists():
        pytest.skip(f"needs {header}")
    body = f"add_executable(unit unit.cpp)\ntarget_link_libraries(unit {libraries})\n"
    body += f"target_compile_options(unit PRIVATE -g0)\ntarget_compile_definitions(unit PRIVATE {DEFINES})\n"
    body += "".join(f"add_test(NAME {name} COMMAND {command})\n" for name, command in entries.items())
    return project.write({"unit.cpp": f"#include <{header}>\n{tests}\n"}).cmake(body, "CXX", ONE_CELL + matrix)


def blocking(run):
    return "\n".join(gap["reason"] for gap in run.report["gaps"] if gap["blocks"])


def named_in(text, names):
    return [name for name in names if name in text]


@pytest.mark.parametrize(
    ("framework", "hiding", "single"),
    [
        ("gtest", ["--gtest_brief=1"], "--gtest_brief=1 --gtest_filter=A.old"),
        ("catch2", ["-r compact", "--abort"], "old -r junit -o r.xml"),
        ("doctest", ["-r=xml", "--abort-after=1"], "-tc=old -r=junit -o=r.xml"),
    ],
    ids=["gtest", "catch2", "doctest"],
)
def test_an_accepted_failure_of_a_program_is_a_gap_unless_it_is_one_test(project, framework, hiding, single):
    entries = {f"hides{index}": f"unit {args}" for index, args in enumerate(hiding)}
    run = with_framework(project, framework, {"single": f"unit {single}", **entries}, ACCEPT_ALL)("run")
    assert (run.code, named_in(blocking(run), ["single", *entries])) == (3, list(entries))


def test_boost_without_its_summary_passes_only_if_it_gets_to_its_end(project):
    entries = {"quiet": "unit -r no", "exits": "env LEAVE=1 ./unit", "both": "env LEAVE=1 ./unit -r no"}
    run = with_framework(project, "boost", entries, "")("run")
    assert (run.code, named_in(blocking(run), entries)) == (3, ["exits", "both"])
    assert run.tests("Debug")["quiet/later"] == "passed"


def commands(**suites):
    return "tests:\n" + "".join(
        f"- {{runner: command, name: {name}, cwd: '{{build}}', {keys}}}\n" for name, keys in suites.items()
    )


@pytest.mark.needs("prove")
def test_an_assertion_under_a_command_that_passes_is_a_gap_wherever_its_message_goes(project):
    scripts = {
        "silenced": "./aborts >/dev/null 2>&1",
        "junit": f"./aborts; {REPORT}",
        "prove": "./aborts; prove ./tap.t",
        "harness": "if output=$(./aborts 2>&1); then exit 1; fi",
    }
    files = {f"{name}.sh": f"{text}\ntrue\n" for name, text in scripts.items()}
    suites = {name: f"args: [sh, '{{source}}/{name}.sh']" + ", junit: r.xml" * (name == "junit") for name in scripts}
    project.write({"aborts.c": ABORTS, "tap.t": "print qq(1..1\\nok 1\\n);\n", **files})
    body = "add_executable(aborts aborts.c)\nconfigure_file(tap.t tap.t COPYONLY)\n"
    run = project.cmake(body, matrix=ONE_CELL + commands(**suites))("run")
    assert (run.code, named_in(blocking(run), scripts)) == (3, ["silenced", "junit", "prove"])


@pytest.mark.needs("autoreconf")
def test_an_assertion_beside_automake_is_a_gap_and_one_that_it_expects_is_not(project):
    files = {
        "configure.ac": "AC_INIT([l], [1])\nAM_INIT_AUTOMAKE([foreign no-dependencies])\nAC_PROG_CC\n"
        "AC_OUTPUT([Makefile])\n",
        "Makefile.am": "check_PROGRAMS = expected beside\nTESTS = expected dies.sh\nXFAIL_TESTS = expected\n"
        "check-local:\n\t-./beside\n",
        "dies.sh": "#!/bin/sh\n! ./expected >/dev/null 2>&1\n",
        "expected.c": ABORTS,
        "beside.c": ABORTS,
        "matrix.yaml": ONE_CELL + "builder: {configure: autoreconf -i && ./configure, build: make}\n"
        "tests: [{runner: command, name: check, args: [make, check]}]\n",
    }
    run = project.write(files)("run")
    assert (run.code, named_in(blocking(run), ["beside", "expected"])) == (3, ["beside"])


def test_with_junit_only_a_command_that_is_known_to_go_on_may_fail_without_a_gap(project):
    pytest_ = f"{sys.executable}, -m, pytest, test_a.py, --junitxml=r.xml"
    suites = {
        "driver": f"{sys.executable}, '{{source}}/driver.py'",
        "fast": "./unit, --gtest_fail_fast, '--gtest_output=xml:r.xml'",
        "first": f"{pytest_}, -x",
        "plain": "./unit, '--gtest_output=xml:r.xml'",
        "whole": pytest_,
    }
    matrix = commands(**{name: f"args: [{args}], junit: r.xml" for name, args in suites.items()})
    with_framework(project, "gtest", {}, ACCEPT_ALL + matrix)
    listing = (project.folder / "CMakeLists.txt").read_text() + "configure_file(test_a.py test_a.py COPYONLY)\n"
    project.write({"test_a.py": "def test_old(): assert 0\ndef test_later(): pass\n", "CMakeLists.txt": listing})
    driver = "import subprocess\nsubprocess.run(['./unit', '--gtest_output=xml:r.xml'], check=True)\n"
    run = project.write({"driver.py": driver})("run")
    assert (run.code, named_in(blocking(run), suites)) == (3, ["driver", "fast", "first"])


def test_compare_sees_computed_times_and_what_pytest_fixtures_capture(project):
    tests = """
    import ctypes, os
    n, c = ctypes.CDLL(os.environ['LIB']).n(), ctypes.CDLL(None)
    def test_date(): print(f'due 2001-02-0{n}')
    def test_duration(): print(f'retry in {n}000 s')
    def test_read(capsys): print(n); assert capsys.readouterr().out == f'{n}\\n'
    def test_unread(capfdbinary): c.printf(b'%d', n)
    def test_past(capsys): c.printf(b'%d', n)
    def test_same(capfd): print('same'); assert capfd.readouterr().out == 'same\\n'
    """
    source = "int n(void) {\n#ifdef NDEBUG\n  return 2;\n#endif\n  return 4;\n}\n"
    suite = "{runner: pytest, compare: [stdout], env: {LIB: '{build}/libn.so', PYTHONDONTWRITEBYTECODE: '1'}}"
    matrix = f"build_types: [Release, Debug]\n{NO_AUDITS}tests: [{suite}]"
    run = project.write({"n.c": source, "test_a.py": tests}).cmake("add_library(n MODULE n.c)\n", matrix=matrix)("run")
    differing = ["date", "duration", "past", "read", "unread"]
    assert (run.only()["tests"], blocking(run)) == ([f"test_a.py::test_{name}" for name in differing], "")
