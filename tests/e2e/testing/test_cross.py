"""Cross builds: tests in an emulator or without one, and audits for another machine."""

import os
import platform
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="ARM must be another machine")
needs_aarch64 = pytest.mark.needs("aarch64-linux-gnu-g++", "qemu-aarch64", "gdb-multiarch")

QEMU = "qemu-aarch64 -L /usr/aarch64-linux-gnu"
AARCH64 = f"""
    set(CMAKE_SYSTEM_NAME Linux)
    set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
    set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
    set(EMULATOR {QEMU} CACHE STRING "")
    set(CMAKE_CROSSCOMPILING_EMULATOR ${{EMULATOR}})
    """
TOOLCHAIN = 'cmake: {CMAKE_TOOLCHAIN_FILE: "{source}/target.cmake"}\n'
BOTH, DEBUG = f"build_types: [Release, Debug]\n{TOOLCHAIN}", f"build_types: [Debug]\n{TOOLCHAIN}"
LIBRARY = """
    #include <assert.h>
    int peek(int *place) {
    #ifndef NDEBUG
      return *place;
    #endif
      return 0;
    }
    void push(int value) { assert(value >= 0); }
    void unused(int value) { assert(value > 3); }
    """
# It speaks GoogleTest's protocol, whose own sources take long to compile.
CASES = r"""
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    int peek(int *);
    int main(int count, char **words) {
      const char *names[] = {"S.First", "S.Peek", "S.Last"}, *filter = 0;
      int ran = 0;
      setbuf(stdout, 0);
      if (getenv("GTEST_TOTAL_SHARDS")) return 2;
      for (int i = 1; i < count; ++i) {
        if (!strcmp(words[i], "--gtest_list_tests")) return printf("S.\n  First\n  Peek\n  Last\n") < 0;
        if (!strncmp(words[i], "--gtest_filter=", 15)) filter = words[i];
      }
      puts("[==========] Running 3 tests from 1 test suite.");
      for (int i = 0; i < 3; ++i) {
        if (filter && !strstr(filter, names[i])) continue;
        printf("[ RUN      ] %s\n", names[i]);
        if (i == 1) peek(0);
        printf("[       OK ] %s (0 ms)\n", names[i]);
        ++ran;
      }
      return printf("[==========] %d tests from 1 test suite ran.\n[  PASSED  ] %d tests.\n", ran, ran) < 0;
    }
    """
PUSH = "void push(int);\nint main(void) { push(-1); return 0; }\n"


def sites(run):
    return {(f["kind"], *(f["location"] or {}).values()): f["tests"] for f in run.findings()}


def reasons(run, blocks):
    return [gap["reason"] for gap in run.report["gaps"] if gap["blocks"] == blocks]


@needs_aarch64
def test_emulated_tests_are_split_rerun_and_get_their_sites(project):
    suites = """tests:
      - {runner: ctest}
      - {runner: gtest, name: alone, args: ["{build}/cases"]}
      - {runner: command, name: script, args: [sh, -c, "{build}/push 2>/dev/null; true"]}
    """
    project.cmake(
        """
        add_library(ring SHARED ring.c)
        add_library(user SHARED user.c)
        target_link_libraries(user ring)
        foreach(name cases push vector)
          file(GLOB source ${name}.c*)
          add_executable(${name} ${source})
          target_link_libraries(${name} ring)
        endforeach()
        add_test(NAME cases COMMAND ./cases)
        add_test(NAME push COMMAND push)
        add_test(NAME vector COMMAND sh -c "env ./vector && true")
        target_compile_definitions(vector PRIVATE $<$<CONFIG:Debug>:_GLIBCXX_ASSERTIONS>)
        """,
        "C CXX",
        BOTH + suites,
    )
    user = '#include "user.h"\nint user(int value) { return twice(value) + peek(&value); }\n'
    vector = "#include <array>\nint main(int count, char **) {\n  std::array<int, 1> a[2];\n  a[0][count] = 1;\n}\n"
    project.write({"target.cmake": AARCH64, "ring.c": LIBRARY, "cases.c": CASES, "push.c": PUSH, "vector.cpp": vector})
    project.write({"user.c": user, "user.h": "inline int twice(int value) { return 2 * value; }\nint peek(int *);\n"})
    run = project("run")
    assert sites(run) == {
        ("test", "ring.c", 4): ["alone/S.Peek", "cases/S.Peek"],
        ("assertion", "ring.c", 8): ["push"],
        ("assertion", "vector.cpp", 4): ["vector"],
        ("link", "user.c", 2): [],
    }, run
    assert run.tests("Debug")["cases/S.Last"] == "passed"
    # Only a library in the emulated program itself can have seen this one.
    assert [gap["reason"] for gap in run.report["gaps"]] == [
        "in the suite `script`, the command exited with status 0 although push stopped at an assertion"
    ]
    assert not any("cannot be preloaded" in log.read_text() for log in project.out.glob("cells/*/logs/tests/*.log"))


@needs_aarch64
def test_a_test_that_cannot_start_is_a_gap_and_neither_a_failure_nor_a_pass(project):
    suites = """tests:
      - {runner: ctest}
      - {runner: command, name: ignoring, args: [sh, -c, "{build}/ok; true"]}
      - {runner: command, name: env, args: [sh, -c, "env {build}/ok"]}
      - {runner: command, name: loader, args: [qemu-aarch64, -L, /nowhere, "{build}/ok"]}
    """
    project.cmake(
        """
        add_executable(ok ok.c)
        add_test(NAME emulated COMMAND ok)
        add_test(NAME inverted COMMAND $<TARGET_FILE:ok>)
        set_tests_properties(inverted PROPERTIES WILL_FAIL ON)
        add_test(NAME native COMMAND true)
        """,
        matrix=DEBUG + suites,
    ).write({"target.cmake": AARCH64, "ok.c": "int main(void) { return 0; }\n"})
    if any(Path("/proc/sys/fs/binfmt_misc").glob("*aarch64")) or Path("/lib/ld-linux-aarch64.so.1").exists():
        pytest.skip("this machine runs such programs by itself")
    run = project("run", "-D", "EMULATOR=qemu-missing")
    assert (run.code, run.findings()) == (3, []), run
    assert [name for name, outcome in run.tests("Debug").items() if outcome != "not-run"] == ["native"]
    lacking = "some tests start a program for another machine, with no emulator in front of it"
    assert set(reasons(run, blocks=True)) == {
        *(f"in the suite `{suite}`, {lacking}" for suite in ("ctest", "ignoring", "env")),
        "in the suite `ctest`, the emulator qemu-missing was not found",
        "in the suite `loader`, the emulator does not find the target's /lib/ld-linux-aarch64.so.1",
    }


@pytest.mark.slow
@needs_aarch64
def test_reach_reuse_hangs_and_a_gdb_that_does_not_know_the_target(project, tmp_path):
    project.cmake(
        """
        add_library(ring ring.c)
        foreach(name cases push hang)
          add_executable(${name} ${name}.c)
          target_link_libraries(${name} ring)
        endforeach()
        add_test(NAME cases COMMAND cases)
        add_test(NAME push COMMAND push)
        add_test(NAME hang COMMAND hang)
        set_tests_properties(hang PROPERTIES TIMEOUT 4)
        """,
        matrix=DEBUG + "reruns: 0\n",
    )
    hang = "int main(void) {\n  for (volatile int i = 0;;) i = 1;\n}\n"
    project.write({"target.cmake": AARCH64, "ring.c": LIBRARY, "cases.c": CASES, "push.c": PUSH, "hang.c": hang})
    run = project("run", "--tests", r"^(hang|cases/S\.Last)$")
    assert run.tests("Debug") == {"hang": "timeout", "cases/S.Last": "passed"}
    assert run.only()["details"] == ["In another run, after 2 s, hang was in main at hang.c:2"]

    linked = (project.out / "cells/Debug/build/cases").stat().st_mtime_ns
    project.write({"hang.c": "int main(void) { return 0; }\n", "matrix.yaml": DEBUG + "audits: {reach: on}\n"})
    (tmp_path / "bin").mkdir()
    if native := shutil.which("gdb"):
        (tmp_path / "bin/aarch64-linux-gnu-gdb").symlink_to(native)
    run = project("run")
    assert (project.out / "cells/Debug/build/cases").stat().st_mtime_ns == linked
    assert [(row["line"], row["reached"]) for row in run.report["asserts"]] == [(8, True), (9, False)]

    if native:
        run = project("run", "--tests", "^cases$", env={"PATH": f"{project.env['PATH']}{os.pathsep}{tmp_path}/bin"})
        reason = "some crashes got no backtrace, as aarch64-linux-gnu-gdb does not know aarch64-linux-gnu"
        assert (run.only()["location"], reasons(run, blocks=False)) == (None, [reason])


@pytest.mark.slow
@needs_aarch64
def test_a_program_that_the_build_runs_gets_no_message_and_no_stale_file(project):
    project.cmake(
        """
        try_run(status compiled ${CMAKE_BINARY_DIR} ${CMAKE_SOURCE_DIR}/show.c RUN_OUTPUT_VARIABLE said
          ARGS ${CMAKE_SOURCE_DIR}/answer.txt)
        add_test(NAME said-${said} COMMAND true)
        """,
        matrix=DEBUG,
    )
    show = '#include <stdio.h>\nint main(int n, char **words) { return putchar(getc(fopen(words[1], "r"))) < 0; }\n'
    project.write({"target.cmake": AARCH64, "show.c": show})
    for answer in "12":
        assert project.write({"answer.txt": answer})("run").tests("Debug") == {f"said-{answer}": "passed"}


@pytest.mark.slow
@pytest.mark.needs("arm-none-eabi-gcc", "qemu-arm", "gdb-multiarch")
def test_semihosted_programs_on_bare_metal(project):
    toolchain = """
        set(CMAKE_SYSTEM_NAME Generic)
        set(CMAKE_C_COMPILER arm-none-eabi-gcc)
        set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
        set(CMAKE_C_FLAGS_INIT "-mcpu=cortex-a9 -mthumb --specs=rdimon.specs")
        set(CMAKE_CROSSCOMPILING_EMULATOR qemu-arm)
        """
    project.cmake(
        """
        foreach(name push peek)
          add_executable(${name} ${name}.c ring.c)
          add_test(NAME ${name} COMMAND ${name})
        endforeach()
        """,
        matrix=BOTH + "audits: {reach: on}\n",
    )
    peek = "int peek(int *);\nint main(void) { return peek(0); }\n"
    run = project.write({"target.cmake": toolchain, "ring.c": LIBRARY, "push.c": PUSH, "peek.c": peek})("run")
    assert sites(run) == {("test", "ring.c", 4): ["peek"], ("assertion", "ring.c", 8): ["push"]}
    assert reasons(run, blocks=False) == ["the probes need Linux, and the cell is built for arm-none-eabi"]
    assert not reasons(run, blocks=True)


@pytest.mark.needs("clang-19")
def test_a_c_library_that_only_a_flag_names(project, tmp_path):
    library = tmp_path / "libc"
    library.mkdir()
    (library / "stdlib.h").write_text("void abort(void);\n")
    live = "void __assert_func(const char *);\n#define assert(e) ((e) ? (void)0 : __assert_func(#e))"
    (library / "assert.h").write_text(f"#ifdef NDEBUG\n#define assert(e) ((void)0)\n#else\n{live}\n#endif\n")
    toolchain = f"""
        set(CMAKE_SYSTEM_NAME Generic)
        set(CMAKE_C_COMPILER clang-19)
        set(CMAKE_C_COMPILER_TARGET thumbv7em-none-eabi)
        set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
        set(CMAKE_C_FLAGS_INIT "-mcpu=cortex-m4 -isystem {library}")
        """
    source = "#include <assert.h>\nint calls;\nint count(void) { assert(++calls); return calls; }\n"
    project.cmake("add_library(ring ring.c)", matrix=BOTH).write({"target.cmake": toolchain, "ring.c": source})
    run = project("check")
    assert (list(sites(run)), reasons(run, blocks=True)) == ([("side-effect", "ring.c", 3)], [])
