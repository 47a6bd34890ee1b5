"""Nothing hides behind an accepted failure, a rerun or a command that exits with 0."""

import shlex

import pytest

TALLY = "#include <assert.h>\nint tally(int step) {\n  assert(step > 0);\n  return step;\n}\n"
ABORTS = "int tally(int);\nint main(void) { return tally(0); }\n"
PASSES = "int tally(int);\nint main(void) { return tally(1) != 1; }\n"
MAKE = "builder: {build: make}\nbuild_types: [Debug]\ntests: [{runner: command, name: check, args: [make, check]}]\n"


def blocking(run):
    return [gap["reason"] for gap in run.report["gaps"] if gap["blocks"]]


def with_make(project, makefile, known="", **files):
    sources = {f"{name}.c": text for name, text in files.items()}
    return project.write({"Makefile": makefile, "tally.c": TALLY, "matrix.yaml": MAKE + known, **sources})


def test_make_goes_on_past_a_known_compile_error(project):
    makefile = "all: demo first\nfirst: first.o tally.o\ncheck: first\n\t./first\n"
    known = "known: [{kind: compile, reason: old}]\n"
    run = with_make(project, makefile, known, demo="int main(void) { return window; }\n", first=ABORTS)("run")
    assert (run.code, run.only("assertion")["known"]) == (1, False)
    assert project.write({"first.c": PASSES})("run").code == 0

    run = project.write({"Makefile": makefile.replace("check: first", "check: all")})("run")
    assert (run.code, run.tests("Debug")) == (3, {"check": "not-built"})


def test_an_accepted_assertion_that_stops_make_is_a_gap(project):
    makefile = "all: first last\nfirst last: tally.o\ncheck:\n\t./first\n\t./last\n"
    run = with_make(project, makefile, "known: [{kind: assertion, reason: old}]\n", first=ABORTS, last=PASSES)("run")
    assert (run.code, blocking(run)) == (3, ["check stopped at an accepted failure, so later tests may not have run"])


def test_an_accepted_error_in_a_library_is_a_gap_but_not_one_in_the_test_itself(project):
    body = "add_library(tally tally.c)\nadd_executable(first first.c)\ntarget_link_libraries(first tally)\n"
    body += "add_test(NAME first COMMAND first)\n"
    project.cmake(body, matrix="build_types: [Debug]\nknown: [{kind: compile, reason: old}]\n")
    run = project.write({"tally.c": TALLY + "int broken = window;\n", "first.c": PASSES})("run")
    assert (run.code, blocking(run)) == (3, ["an accepted failure keeps first from running"])
    assert project.write({"tally.c": TALLY, "first.c": PASSES + "int broken = window;\n"})("run").code == 0


def test_a_loop_that_passes_over_an_abort_is_a_gap_and_a_death_test_is_not(project):
    makefile = "all: first last\nfirst last: tally.o\ncheck:\n\tfor t in first last; do ./$$t; done\n"
    run = with_make(project, makefile, first=ABORTS, last=PASSES)("run")
    assert run.code == 3
    assert "exited with status 0 although first stopped at an assertion" in blocking(run)[0]

    forks = "#include <sys/wait.h>\n#include <unistd.h>\nint tally(int);\n"
    forks += "int main(void) { int status; if (!fork()) tally(0); wait(&status); return !WIFSIGNALED(status); }\n"
    assert project.write({"first.c": forks})("run").code == 0


def test_a_rerun_that_finds_its_target_up_to_date_shows_nothing(project):
    makefile = "all: first\ncheck: first.out\n%.out: %\n\t./$< > $@\n"
    run = with_make(project, makefile, first="int main(void) { return 1; }\n")("run")
    assert (run.code, run.tests("Debug")) == (1, {"check": "failed"})


def test_make_check_runs_in_turn_unless_the_suite_has_jobs(project):
    makefile = "all: tally.o\ncheck: fixture use\nfixture:\n\tsleep 0.5; touch input\nuse:\n\ttest -e input\n"
    assert with_make(project, makefile)("run", "-j", "2").code == 0
    project.write({"matrix.yaml": MAKE.replace("name: check", "name: check, jobs: 2") + "reruns: 0\n"})
    assert project("run", "-j", "2").code == 1


def test_an_id_without_a_site_is_refused_with_the_entry_to_write(project):
    matrix = "build_types: [Debug]\nreruns: 0\n"
    project.cmake("add_test(NAME old COMMAND false)\nadd_library(tally tally.c)\n", matrix=matrix)
    name = project.write({"tally.c": TALLY})("run").only()["id"]
    run = project.write({"matrix.yaml": f"{matrix}known: [{{id: '{name}', reason: old}}]"})("report")
    entry = f'{{id: "{name}", test: "old", reason: ...}}'
    assert (run.code, entry in run.only()["details"][0], run.report["notes"]) == (1, True, [])
    assert project.write({"matrix.yaml": f"{matrix}known: [{entry}]"})("report").code == 0


def test_an_id_covers_one_undefined_symbol(project):
    matrix = "build_types: [Debug]\ntests: []\n"
    project.cmake("add_executable(tool tool.c)\n", matrix=matrix)
    project.write(
        {
            "api.h": "int early(void);\nint late(void);\n",
            "tool.c": '#include "api.h"\nint main(void) { return early(); }\n',
        }
    )
    known = f"{matrix}known:\n  - {{id: '{project('run').only()['id']}', reason: old}}\n"
    assert project.write({"matrix.yaml": known})("report").code == 0

    run = project.write({"tool.c": '#include "api.h"\nint main(void) { return early() + late(); }\n'})("run")
    entry = run.only()["details"][0].partition(" add ")[2].removesuffix(" for late")
    assert run.code == 1
    assert project.write({"matrix.yaml": f"{known}  - {entry}\n"})("report").code == 0


def test_an_overflow_by_different_amounts_is_one_finding(project):
    files = {
        "tag.c": "const char table[300] = {1};\n#ifndef NDEBUG\nconst char notes[200] = {2};\n"
        "#endif\nvoid start(void) {}\n",
        "tag.ld": "MEMORY { ROM (rx) : ORIGIN = 0x10000, LENGTH = 64 }\nENTRY(start)\n"
        "SECTIONS { .rodata : { *(.rodata*) } > ROM .text : { *(.text*) } > ROM /DISCARD/ : { *(.eh_frame) } }\n",
    }
    body = (
        "add_executable(tag tag.c)\ntarget_link_options(tag PRIVATE -nostdlib -static -T${CMAKE_SOURCE_DIR}/tag.ld)\n"
    )
    run = project.write(files).cmake(body, matrix="build_types: [Release, Debug]\ntests: []\n")("run")
    assert run.only()["failing"] == ["Release", "Debug"]


def test_a_symbol_that_is_undefined_at_load_is_one_finding(project):
    files = {
        "plug.hpp": "#ifndef NDEBUG\nvoid verify(int);\n#endif\n",
        "plug.cpp": '#include "plug.hpp"\nvoid work() {\n#ifndef NDEBUG\n  verify(1);\n#endif\n}\n',
        "host.cpp": "#include <dlfcn.h>\n#include <cstdio>\n"
        "int main(int, char **argv) { return dlopen(argv[1], RTLD_NOW) ? 0 : puts(dlerror()); }\n",
    }
    body = "add_library(plug SHARED plug.cpp)\nadd_executable(host host.cpp)\n"
    run = project.write(files).cmake(body + "add_test(NAME loads COMMAND host $<TARGET_FILE:plug>)\n", "CXX")("run")
    assert (run.only()["kind"], run.only()["tests"], run.only()["failing"]) == ("link", ["loads"], ["Debug"])


def test_an_assertion_that_needs_an_earlier_test_stands(project):
    files = {
        "forge.c": "#include <assert.h>\nstatic int times;\nvoid enroll(void) {\n  assert(!times);\n  times = 1;\n}\n",
        "test_forge.py": "import ctypes, os\nforge = ctypes.CDLL(os.environ['FORGE'])\n"
        "def test_one(): forge.enroll()\ndef test_two(): forge.enroll()\n",
    }
    suite = "tests: [{runner: pytest, env: {FORGE: '{build}/libforge.so', PYTHONDONTWRITEBYTECODE: '1'}}]\n"
    run = project.write(files).cmake("add_library(forge MODULE forge.c)\n", matrix="build_types: [Debug]\n" + suite)(
        "run"
    )
    finding = run.only("assertion")
    assert (run.code, finding["tests"]) == (1, ["test_forge.py::test_two"])
    assert project(*shlex.split(finding["reproduce"])[1:]).only()["id"] == finding["id"]


@pytest.mark.parametrize(("fails_in_runs", "kind"), [("1", "assertion"), ("13", "flaky")])
def test_an_assertion_is_flaky_only_if_it_also_fails_alone(project, fails_in_runs, kind):
    source = """
    #include <assert.h>
    #include <stdio.h>
    #include <string.h>
    int main(int argc, char **argv) {
      FILE *runs = fopen("runs", "a");
      fputc('x', runs), fflush(runs);
      assert(!strchr(argv[1], '0' + ftell(runs)));
      return argc != 2;
    }
    """
    body = f"add_executable(cache cache.c)\nadd_test(NAME cache COMMAND cache {fails_in_runs})\n"
    project.write({"cache.c": source}).cmake(body, matrix="build_types: [Debug]\nseverity: {side-effect: off}\n")
    assert project("run").only()["kind"] == kind


@pytest.mark.parametrize(
    "message",
    [
        "tide.cu:2: void scale(float): block: [0,0,0], thread: [1,0,0] Assertion `by > 0` failed.",
        "tide.cu:2: void scale(float): Device-side assertion `by > 0' failed.",
    ],
)
def test_the_assert_of_a_device_counts_in_a_test_that_passes(project, message):
    files = {"tide.cu": "__global__ void scale(float by) {\n  assert(by > 0);\n}\n", "said.txt": f"{message}\n" * 2}
    body = "add_library(tally tally.c)\nadd_test(NAME tide COMMAND cat ${CMAKE_SOURCE_DIR}/said.txt)\n"
    run = project.write(files | {"tally.c": TALLY}).cmake(body, matrix="build_types: [Debug]\n")("run")
    assert (run.code, run.only("assertion")["location"]) == (1, {"file": "tide.cu", "line": 2})


@pytest.mark.needs("gdb")
@pytest.mark.parametrize("suite", ["{runner: ctest}", "{runner: command, name: latch, args: ['{build}/latch']}"])
@pytest.mark.slow
def test_a_hang_is_named_gets_its_stack_and_one_short_second_try(project, suite):
    source = """
    #include <stdio.h>
    #include <unistd.h>
    static void wait_forever(FILE *beats) {
      for (;;) fputc('.', beats), fflush(beats), sleep(1);
    }
    int main(void) { FILE *beats = fopen(BEATS, "a"); fputc(' ', beats); wait_forever(beats); }
    """
    body = 'add_executable(latch latch.c)\nadd_compile_definitions(BEATS="${CMAKE_BINARY_DIR}/beats")\n'
    matrix = f"build_types: [Debug]\ntimeouts: {{test: 7}}\ntests: [{suite}]\n"
    run = project.write({"latch.c": source}).cmake(body + "add_test(NAME latch COMMAND latch)\n", matrix=matrix)("run")
    assert "testing, and latch has run for more than" in run.output
    detail = run.only("timeout")["details"][0]
    assert "wait_forever at latch.c:4" in detail or "ptrace_scope" in detail
    first, second = (project.out / "cells/Debug/build/beats").read_text().split()
    assert len(second) < len(first)
