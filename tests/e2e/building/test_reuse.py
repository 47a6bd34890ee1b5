"""A reused tree gives what a new one would, and an edit to a source file stays incremental."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import orchestrator
from tests.support import edits

DEBUG = "build_types: [Debug]\nreruns: 0\n"
ONE_TEST = "add_executable(a a.c)\nadd_test(NAME a COMMAND a)\n"
RETURNS_V = '#include "v.h"\nint main(void) { return V; }\n'


def logs(project):
    return project.out / "cells/Debug/logs"


@pytest.mark.parametrize(
    ("builder", "number"),
    [
        ("cmake", 6),
        ("make", 3),
        *(pytest.param(builder, 3, marks=pytest.mark.slow) for builder in ("cmake in copies", "meson", "pip")),
    ],
)
def test_random_edits_give_the_findings_of_a_new_checkout(project, seed, builder, number):
    assert edits.compare(project.folder, builder, seed, number, project.env).mismatches == []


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


GENERATED = "target_include_directories(a PRIVATE ${CMAKE_BINARY_DIR})\ntarget_sources(a PRIVATE v.h)\n"


def test_a_module_that_python_takes_from_its_pyc(project):
    body = "add_custom_command(OUTPUT v.h COMMAND python3 ${CMAKE_SOURCE_DIR}/emit.py > v.h)\n"
    project.write({"a.c": RETURNS_V, "emit.py": 'import value\nprint("#define V", value.V)', "value.py": "V = 0"})
    project.cmake(ONE_TEST + body + GENERATED, matrix=DEBUG).call("python3", "-m", "py_compile", "value.py")
    assert project("run").code == 0
    assert project.write({"value.py": "V = 11"})("run").code == 1


@pytest.mark.parametrize(("link", "start"), [("-static", "$<TARGET_FILE:emit>"), ("-g", "env -i $<TARGET_FILE:emit>")])
def test_a_generator_that_the_access_log_cannot_follow(project, link, start):
    body = f"""
        add_executable(emit emit.c)
        target_link_options(emit PRIVATE {link})
        add_custom_command(OUTPUT v.h COMMAND {start} ${{CMAKE_SOURCE_DIR}} > v.h DEPENDS emit)
    """
    emit = """
        #include <stdio.h>
        #include <unistd.h>
        int main(int n, char **v) { chdir(v[1]); printf("#define V %c\\n", fgetc(fopen("da" "ta", "r"))); }
    """
    project.write({"a.c": RETURNS_V, "emit.c": emit, "data": "0"}).cmake(ONE_TEST + body + GENERATED, matrix=DEBUG)
    run = project("run")
    assert run.code == 0 and "cannot see which files emit uses" in " ".join(run.output.split())
    assert project.write({"data": "1"})("run").code == 1


@pytest.mark.parametrize(
    "step", ["OUTPUT made COMMAND emit COMMAND touch made DEPENDS emit", "TARGET emit POST_BUILD COMMAND emit"]
)
def test_a_file_that_a_step_no_longer_writes(project, step):
    body = f"""
        add_executable(emit emit.c)
        add_custom_command({step})
        add_custom_target(headers DEPENDS {"made" if "OUTPUT" in step else "emit"})
        add_dependencies(a headers)
        target_include_directories(a PRIVATE ${{CMAKE_BINARY_DIR}})
    """
    emit = '#include <stdio.h>\nint main(void) { fputs("#define V 0\\n", fopen("v.h", "w")); /**/ }\n'
    assert project.write({"a.c": RETURNS_V, "emit.c": emit}).cmake(ONE_TEST + body, matrix=DEBUG)("run").code == 0
    configured = (logs(project) / "configure.log").stat().st_mtime_ns
    assert project.write({"emit.c": emit.replace("/**/", "return 0;")})("run").code == 0
    assert (logs(project) / "configure.log").stat().st_mtime_ns == configured
    assert project.write({"emit.c": "int main(void) {}"})("run").only()["kind"] == "compile"


def test_a_new_tag_reaches_the_version(project):
    body = """
        execute_process(COMMAND git describe --tags --abbrev=0 WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} OUTPUT_VARIABLE v)
        string(STRIP ${v} v)
        add_compile_definitions(V=${v})
    """
    project.write({"a.c": "int main(void) { return V; }"}).cmake(body + ONE_TEST, matrix=DEBUG).commit()
    project.git("tag", "0")
    project.commit()
    assert project("run").code == 0
    project.git("tag", "1")
    assert project("run").code == 1


def test_a_recursive_glob_leaves_edits_incremental(project):
    body = "file(GLOB_RECURSE scripts CONFIGURE_DEPENDS *.test)\n" + ONE_TEST
    project.write({"a.c": "int main(void) {}", "one.test": "1"}).cmake(body, matrix=DEBUG).commit()
    assert project("run").code == 0
    configured = (logs(project) / "configure.log").stat().st_mtime_ns
    project.write({"a.c": "int main(void) { return 1; }", "one.test": "2"}).commit()
    assert (project("run").code, (logs(project) / "configure.log").stat().st_mtime_ns) == (1, configured)


BUILDS = {
    "cmake": {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(tiny C)\nlink_directories(TOP/lib)\n"
        "include_directories(TOP/include fallback)\nadd_executable(a a.c)\ntarget_link_libraries(a w)\n"
    },
    "meson": {
        "meson.build": "project('tiny', 'c')\nexecutable('a', 'a.c', link_args: ['-LTOP/lib', '-lw'],\n"
        "  c_args: ['-ITOP/include', '-I' + meson.current_source_dir() / 'fallback'])\n"
    },
    "{build: make}": {"Makefile": "a: a.o\n\t$(CC) -o a a.o -LTOP/lib -lw\nCFLAGS = -ITOP/include -Ifallback\n"},
}
LIBRARY = "echo 'int w(void) { return %d; }' | cc -xc -c - -o w.o && ar rc lib/libw.a w.o && touch -d 2001-01-01 lib/*"
INSTALLS = {
    "a header": "mkdir -p include/sub && echo '#define V 1' > include/sub/v.h",
    "a library": LIBRARY % 1,
    "a compiler": "ln -sf new bin/real",
}


@pytest.mark.parametrize("builder", BUILDS)
def test_what_is_installed_outside_the_root_reaches_a_default_run(project, builder):
    top = project.folder.parent
    program = '#include "sub/v.h"\nint w(void);\nint main(void) { return V + w() + COMPILER; }\n'
    project.write(
        {"a.c": program, "fallback/sub/v.h": "#define V 0\n", "../lib/README": "", "../include/sub/README": ""}
    )
    project.write({name: text.replace("TOP", str(top)) for name, text in BUILDS[builder].items()})
    project.write(
        {f"../bin/{name}": f'#!/bin/sh\nexec cc -DCOMPILER={n} "$@"\n' for n, name in enumerate(["old", "new"])}
    )
    project.write({"../bin/front": f'#!/bin/sh\nexec {top}/bin/real "$@"\n'})
    suite = 'tests: [{runner: command, name: a, args: [sh, -c, "{build}/a; echo status $?; false"]}]\n'
    project.write({"matrix.yaml": f"builder: {builder}\n{DEBUG}{suite}env: {{CC: {top}/bin/front}}"})
    for number, command in enumerate([f"{LIBRARY % 0} && ln -s old bin/real", *INSTALLS.values()]):
        assert project.call("sh", "-c", f"cd .. && {command} && sleep 0.05").code == 0
        assert f"status {number}" in project("run").only()["output"]


def test_answers_of_other_code_of_ours_are_not_reused(project, tmp_path):
    other = tmp_path / "other/orchestrator"
    shutil.copytree(Path(orchestrator.__file__).parent, other)
    liveness = other / "audits/asserts/liveness.py"
    liveness.write_text(liveness.read_text().replace("return is_live(", "return True or is_live("))
    project.write({"a.c": "int main(void) {}"}).cmake("add_compile_definitions(NDEBUG)\n" + ONE_TEST, matrix=DEBUG)
    assert project.call(sys.executable, "-m", "orchestrator", "run", env={"PYTHONPATH": str(other.parent)}).code == 0
    assert project("run").only()["kind"] == "ndebug"


GENERATOR = '#include <stdio.h>\nint v(void);\nint main(void) { printf("#define V %d\\n", v()); }\n'


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(
            """
            add_executable(gen gen.c v.c)
            add_custom_command(OUTPUT v.h COMMAND gen > v.h)
            add_executable(a a.c v.h)
            """,
            id="generator",
        ),
        pytest.param(
            """
            add_library(v SHARED v.c)
            add_executable(gen gen.c)
            target_link_libraries(gen v)
            set_target_properties(gen PROPERTIES LINK_DEPENDS_NO_SHARED ON)
            add_custom_command(OUTPUT v.h COMMAND gen > v.h DEPENDS gen)
            add_executable(a a.c v.h)
            """,
            id="the generator's library",
        ),
        pytest.param(
            """
            add_library(v v.c)
            add_executable(a calls.c)
            target_link_libraries(a -L. -lv)
            add_dependencies(a v)
            """,
            id="linked by name",
        ),
    ],
)
def test_a_step_runs_again_after_a_product_that_it_used_without_saying_so(project, body):
    project.write({"a.c": RETURNS_V, "gen.c": GENERATOR, "calls.c": "int v(void);\nint main(void) { return v(); }\n"})
    project.write({"v.c": "int v(void) { return 0; }\n"})
    project.cmake(f"include_directories(${{CMAKE_BINARY_DIR}})\n{body}\nadd_test(NAME a COMMAND a)", matrix=DEBUG)
    assert project("run").code == 0
    (logs(project) / "configure.log").unlink()
    assert project.write({"v.c": "int v(void) { return 1; }\n"})("run").tests("Debug") == {"a": "failed"}
    assert not (logs(project) / "configure.log").exists()


def test_the_files_of_a_checker_beside_the_compiler_count(project):
    project.write({"a.c": "int main(void) {}", "tidy.sh": '! grep strict "${0%/*}/.rules"\n', ".rules": ""})
    project.cmake("set(CMAKE_C_CLANG_TIDY sh ${CMAKE_SOURCE_DIR}/tidy.sh)\n" + ONE_TEST, matrix=DEBUG)
    assert project("run").code == 0
    assert project.write({".rules": "strict"})("run").tests("Debug") == {"a": "not-built"}


def test_a_link_from_the_sources_into_the_tree_does_not_keep_it_from_being_reused(project):
    project.may_write = ["compile_commands.json"]
    name = "compile_commands.json"
    link = f"file(CREATE_LINK ${{CMAKE_BINARY_DIR}}/{name} ${{CMAKE_SOURCE_DIR}}/{name} SYMBOLIC)\n"
    project.write({"a.c": "int main(void) {}"}).cmake(link + ONE_TEST, matrix=DEBUG)("run")
    (logs(project) / "configure.log").unlink()
    assert (project("run").code, (logs(project) / "configure.log").exists()) == (0, False)
