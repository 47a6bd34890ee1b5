"""A reused tree gives what a new one would, and an edit to a source file stays incremental."""

import os

import pytest

from benchmarks import edits

DEBUG = "build_types: [Debug]\nreruns: 0\n"
ONE_TEST = "add_executable(a a.c)\nadd_test(NAME a COMMAND a)\n"
RETURNS_V = '#include "v.h"\nint main(void) { return V; }\n'


def logs(project):
    return project.out / "cells/Debug/logs"


def test_random_edits_give_the_findings_of_a_new_checkout(project):
    tally = edits.compare(project.folder, seed=12, edits=6, env=project.env)
    assert tally.mismatches == []
    assert 0 < tally.reused < tally.edits


def test_edits_that_ninja_handles_keep_the_tree(project):
    project.write({"a.c": RETURNS_V, "v.h": "#define V 0\n", "b.c": "int b;\n", "notes.md": "old"})
    project.cmake(
        "if(LATE)\n  add_test(NAME late COMMAND false)\nendif()\noption(LATE x ON)\n" + ONE_TEST + "add_library(b b.c)"
    )
    assert project.write({"matrix.yaml": DEBUG})("run").code == 0
    configured = (logs(project) / "configure.log").stat().st_mtime_ns

    project.write({"v.h": "#define V 1\n", "notes.md": "new", ".v.h.swp": "", "matrix.yaml": DEBUG + "# remark"})
    os.utime(project.folder / "v.h", (1e9, 1e9))
    (project.folder / "CMakeLists.txt").touch()
    run = project.call("sh", "-c", "buildparity run | tee run.log", env={"UNRELATED": "1"})
    built = (logs(project) / "build.log").read_text()
    assert (run.tests("Debug"), run.report["gaps"]) == ({"a": "failed"}, [])
    assert (built.count("Building"), "Re-running" in built) == (1, False)
    assert (logs(project) / "configure.log").stat().st_mtime_ns == configured


def test_other_changes_start_a_new_tree(project):
    body = """
        execute_process(COMMAND sh ${CMAKE_SOURCE_DIR}/ask.sh OUTPUT_VARIABLE asked)
        add_compile_definitions(V=${asked})
        file(WRITE ${CMAKE_BINARY_DIR}/state "0")
        add_test(NAME once COMMAND sh -c "grep 0 state && echo $TINY_STATE > state")
    """
    project.write({"a.c": "int main(void) { return V; }\n", "ask.sh": 'printf "${TINY_ANSWER:-0}"'})
    project.cmake(ONE_TEST + body, matrix=DEBUG)
    assert [project("run").code for _ in range(2)] == [0, 0]
    assert project("run", env={"TINY_ANSWER": "1"}).tests("Debug") == {"a": "failed", "once": "passed"}
    (project.out / "cells/Debug/build/.buildparity-tree/record.json").write_text('{"recipe": ')
    assert project("run").code == 0


def test_without_the_access_log_any_edit_starts_a_new_tree(project):
    body = "file(COPY v.h DESTINATION sub)\nadd_compile_options(-include sub/v.h)\n" + ONE_TEST
    project.write({"a.c": RETURNS_V, "v.h": "#ifndef V\n#define V 0\n#endif\n"}).cmake(body, matrix=DEBUG)
    off = {"BUILDPARITY_ACCESS_LOG": "off"}
    assert project("run", env=off).code == 0
    assert project.write({"v.h": "#ifndef V\n#define V 1\n#endif\n"})("run", env=off).code == 1


@pytest.mark.needs("ccache")
def test_fresh_passes_over_the_compiler_cache_for_good(project, tmp_path):
    (tmp_path / "installed").mkdir()
    project.write({"a.c": RETURNS_V, "fallback/v.h": "#define V 0\n"})
    project.cmake("include_directories(../installed fallback)\n" + ONE_TEST, matrix=DEBUG)
    for name in ("a.c", "fallback/v.h"):
        os.utime(project.folder / name, (1e9, 1e9))
    assert project("run").code == 0
    (tmp_path / "installed/v.h").write_text("#define V 1\n")
    assert project("run", "--fresh").code == 1
    project("clean")
    again = project("run")
    assert (again.code, again.report["cells"][0]["compiled"]["shared"]) == (1, 1)


def test_a_preset_is_followed_through_its_includes_and_its_environment_reaches_tests(project):
    more = """{"version": 6, "configurePresets": [{"name": "ci", "generator": "Ninja Multi-Config",
        "environment": {"TINY_DATA": "a \\"b\\""},
        "cacheVariables": {"CMAKE_C_FLAGS": "-DV=0", "CMAKE_DEFAULT_BUILD_TYPE": "Debug"}}]}"""
    project.write({"CMakePresets.json": '{"version": 6, "include": ["more.json"]}', "more.json": more})
    project.write({"a.c": "int main(void) { return V; }", "env.sh": """test "$TINY_DATA" = 'a "b"'"""})
    project.cmake(ONE_TEST + "add_test(env sh ${CMAKE_SOURCE_DIR}/env.sh)", matrix=DEBUG + "preset: ci")
    assert project("run").code == 0
    run = project.write({"more.json": more.replace("V=0", "V=1")})("run")
    assert run.tests("Debug") == {"a": "failed", "env": "passed"}


def test_a_result_goes_out_of_date_with_data_and_with_files_behind_links(project, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/v.h").write_text("#define V 0\n")
    (project.folder / "inc").symlink_to("../real")
    project.write({"a.c": RETURNS_V, "inputs/one.json": "1"}).cmake(
        "include_directories(inc)\n" + ONE_TEST, matrix=DEBUG
    )
    project.commit()
    assert project.write({"untracked.txt": "old"})("run").code == 0
    assert project.write({"results/more.txt": "", "base.json": '{"format": 1}'})("report").code == 0
    for name, old in (("inc/v.h", "#define V 0\n"), ("untracked.txt", "old"), ("inputs/two.json", "")):
        stale = project.write({name: "new"})("report")
        assert (stale.code, f"{name} has changed" in stale.output) == (3, True)
        project.write({name: old})


def test_check_does_not_take_a_failing_git_for_no_change(project):
    broken = '#!/bin/sh\nfor word; do [ "$word" = diff ] && exit $STATUS; done\nPATH=${PATH#*:} exec git "$@"\n'
    project.write({"a.c": "int main(void) {}", "broken/git": broken}).cmake(ONE_TEST, matrix=DEBUG).commit()
    env = {"PATH": f"{project.folder}/broken:{project.env['PATH']}", "STATUS": "128"}
    run = project("check", "--since", "HEAD", env=env)
    assert (run.code, "`git diff` failed" in run.output) == (3, True)


@pytest.mark.needs("ccache", "clang-16")
def test_compilers_behind_ccaches_links_do_not_share_answers(project):
    project.write({"a.c": "#ifdef __clang__\n#define NDEBUG\n#endif\n#include <assert.h>\nint main(void) {}\n"})
    project.cmake(ONE_TEST, matrix=DEBUG + "compilers: [gcc, clang-16]")
    project.call("sh", "-c", 'mkdir ../links; for n in gcc clang-16; do ln -s "$(command -v ccache)" ../links/$n; done')
    run = project("run", "-j", "1", env={"PATH": f"{project.folder.parent}/links:{project.env['PATH']}"})
    assert run.only("ndebug")["failing"] == ["Debug-compiler_clang-16"]


def test_a_header_that_a_generator_writes_without_declaring_it(project):
    body = """
        add_executable(make make.c)
        add_custom_target(header make > v.h)
        target_include_directories(a PRIVATE ${CMAKE_BINARY_DIR})
        add_dependencies(a header)
    """
    generator = '#include <stdio.h>\nint main(void) { puts("#define V %d"); }\n'
    project.write({"a.c": RETURNS_V, "make.c": generator % 0})
    project.cmake(ONE_TEST + body, matrix=DEBUG)
    assert project("run").code == 0
    assert project.write({"make.c": generator % 1})("run").code == 1
