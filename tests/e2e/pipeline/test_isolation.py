"""Each cell's verdict is the one that it would have alone, and the user's files stay as they are."""

import pytest

TWO = "build_types: [Release, Debug]\nreruns: 0\n"
DEBUG = "build_types: [Debug]\nreruns: 0\n"
NO_CODE = "severity: {ndebug: off}\n"
ONE_TEST = "add_executable(a a.c)\nadd_test(NAME a COMMAND a)\n"
NOXFILE = "from orchestrator.sessions import register\nregister()"
RETURNS_V = '#include "v.h"\nint main(void) { return V; }\n'
# Stands for the person at the keyboard, who acts once, while the first cell tests.
MEANWHILE = 'add_test(NAME meanwhile COMMAND sh -c "[ ! -e DESK/todo ] || { sh DESK/todo; rm DESK/todo; }")\n'
ONLY_RELEASE_WRITES = """
    add_test(NAME write COMMAND sh -c "[ $<CONFIG> = Debug ] || touch ${CMAKE_SOURCE_DIR}/made.txt")
    add_test(NAME read COMMAND cat ${CMAKE_SOURCE_DIR}/made.txt)
    set_tests_properties(read PROPERTIES DEPENDS write)
"""


def outcomes(run, test):
    return [cell["tests"][test] for cell in run.report["cells"]]


def reasons(run):
    return [gap["reason"] for gap in run.report["gaps"] if gap["blocks"]]


def meanwhile(project, command):
    """CMake code for a test during which this command runs in the checkout."""
    project.write({"../todo": f"cd {project.folder} && {command}"})
    return MEANWHILE.replace("DESK", str(project.folder.parent))


def has_copy(project, cell="Debug"):
    return (project.out / "cells" / cell / "source").exists()


@pytest.mark.slow
def test_programs_and_headers_in_the_source_tree(project):
    body = """
        if(NOT EXISTS ${CMAKE_SOURCE_DIR}/gen)
          string(COMPARE EQUAL ${CMAKE_BUILD_TYPE} Debug CHECKS)
          configure_file(config.h.in ${CMAKE_SOURCE_DIR}/gen/config.h)
        endif()
        set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/bin)
        add_library(b b.c ../common/c.c)
    """
    project.may_write = ["gen", "bin"]
    project.write({"a.c": '#include "gen/config.h"\nint main(void) { return CHECKS; }\n', "b.c": "int b;"})
    project.write({"config.h.in": "#cmakedefine01 CHECKS\n", "noxfile.py": NOXFILE, ".gitignore": "__pycache__\n.nox"})
    project.write({"../common/c.c": "int common;"}).cmake(body + ONE_TEST, matrix=TWO).commit()
    run = project.call("nox", "-j", "2")
    assert (outcomes(run, "a"), run.report["gaps"]) == (["passed", "failed"], [])
    assert "gen/config.h among its sources" in " ".join(run.report["notes"])

    project.may_write = []
    again = project.write({"b.c": "int c;"})("run")
    assert outcomes(again, "a") == ["passed", "failed"]
    assert (project.out / "cells/Debug/logs/build.log").read_text().count("Building") == 1
    project("clean", "--cache")
    assert outcomes(project("run", "--fresh"), "a") == ["passed", "failed"]


def test_a_session_that_starts_while_another_cells_header_is_there(project):
    body = f"""
        string(COMPARE EQUAL ${{CMAKE_BUILD_TYPE}} Debug CHECKS)
        if(NOT EXISTS ${{CMAKE_SOURCE_DIR}}/gen)
          configure_file(config.h.in ${{CMAKE_SOURCE_DIR}}/gen/config.h)
        endif()
        if(CHECKS)
          file(TOUCH {project.folder.parent}/began)
        endif()
        execute_process(COMMAND timeout 30 sh -c "until [ -e {project.folder.parent}/began ]; do sleep 0.05; done")
    """
    project.write({"a.c": '#include "gen/config.h"\nint main(void) { return CHECKS; }\n'})
    project.write({"config.h.in": "#cmakedefine01 CHECKS\n"}).cmake(body + ONE_TEST, matrix=TWO).commit()
    script = "buildparity run --cell Release & until [ -e gen/config.h ]; do sleep 0.05; done"
    project.call("sh", "-c", f"{script}; buildparity run --cell Debug; wait")
    run = project("report")
    assert (outcomes(run, "a"), run.report["gaps"]) == (["passed", "failed"], [])


def test_a_folder_that_cmake_fails_to_remove_is_no_write(project):
    project.write({"results/thesis/measured.csv": "1", "a.c": "int main(void) {}"})
    project.cmake("file(REMOVE ${CMAKE_SOURCE_DIR}/results/thesis)\n" + ONE_TEST, matrix=DEBUG)
    assert (project("run").code, has_copy(project)) == (0, False)


@pytest.mark.parametrize("ignored", ["", "made.txt"])
@pytest.mark.parametrize("overlap", ["false", "true"])
def test_what_one_cells_tests_leave_stays_and_does_not_reach_the_next(project, ignored, overlap):
    project.may_write = ["made.txt"]
    project.write({".gitignore": ignored})
    project.cmake(ONLY_RELEASE_WRITES, "NONE", f"{TWO}{NO_CODE}overlap_tests: {overlap}").commit()
    first = project("run", "--cell", "Release")
    assert (first.code, "made.txt" in first.output) == (0, True)
    project.may_write = []
    assert project("run", "--cell", "Debug").tests("Debug")["read"] == "failed"
    assert outcomes(project("report"), "read") == ["passed", "failed"]
    assert outcomes(project("run"), "read") == ["passed", "failed"]


def test_tests_that_leave_files_with_random_names_pass(project):
    project.may_write = ["out.*"]
    run = project.cmake("add_test(t mktemp -p ${CMAKE_SOURCE_DIR} out.XXXXXX)", "NONE", TWO + NO_CODE)("run")
    assert (run.code, len(list(project.folder.glob("out.*")))) == (0, 1)


def test_what_the_tests_of_a_killed_run_left_does_not_reach_the_next(project):
    body = ONLY_RELEASE_WRITES + meanwhile(project, "rm ../todo; kill -9 $(cat ../pid)")
    project.cmake(body + "set_tests_properties(meanwhile PROPERTIES DEPENDS read)", "NONE", TWO + NO_CODE).commit()
    project.call("sh", "-c", "echo $$ > ../pid; exec buildparity run --cell Release")
    assert (project.folder / "made.txt").exists()
    assert project("run", "--cell", "Debug").tests("Debug")["read"] == "failed"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("echo 1 > notes.md", "notes.md"),
        ("echo 1 > data/new.txt", "data/new.txt"),
        ("echo 1 >> data/old.log", "data/old.log"),
        ("echo '#define V 1' > v.tpp", "v.tpp"),
    ],
)
def test_a_file_that_is_saved_during_the_tests_is_the_users(project, command, name):
    project.may_write = [name]
    project.write({"a.c": RETURNS_V.replace("v.h", "v.tpp"), "v.tpp": "#define V 0\n"})
    body = 'add_test(data sh -c "! grep -r 1 ${CMAKE_SOURCE_DIR}/data")\n' + meanwhile(project, command)
    project.cmake(ONE_TEST + body + "set_tests_properties(meanwhile PROPERTIES DEPENDS data)", matrix=DEBUG).commit()
    run = project.write({"data/old.log": "0"})("run")
    assert (run.code, reasons(run)) == (3, [f"{name} changed during the run"])
    project.may_write = []
    assert project("report").code == 3
    assert (project("run").code, has_copy(project)) == (name != "notes.md", False)


def test_another_programs_ignored_file_costs_one_trial_and_no_gap(project):
    project.may_write = ["tags"]
    project.write({"a.c": "int main(void) {}", ".gitignore": "tags"})
    project.cmake(ONE_TEST + meanwhile(project, "echo 1 >> tags"), matrix=TWO).commit()
    assert project("run").code == 0
    meanwhile(project, "echo 2 >> tags")
    project("run")
    meanwhile(project, "echo 3 >> tags")
    run = project("run")
    assert (run.code, has_copy(project), "finding out" in run.output) == (0, False, False)


@pytest.mark.parametrize("state", ["committed", "edited", "outside git"])
def test_a_file_that_another_cell_overwrote_comes_from_git_or_is_a_gap(project, state):
    project.may_write = ["v.h"]
    body = 'if(CMAKE_BUILD_TYPE STREQUAL Release)\n  file(WRITE v.h "#define V 0\\n")\nendif()\n'
    project.write({"a.c": RETURNS_V, "v.h": "#define V 1\n"}).cmake(body + ONE_TEST, matrix=TWO)
    if state != "outside git":
        project.commit()
    if state == "edited":
        project.write({"v.h": "#define V 2\n"})
    run = project("run", "-j", "1")
    if state == "committed":
        assert (outcomes(run, "a"), run.report["gaps"]) == (["passed", "failed"], [])
    else:
        (gap,) = run.report["gaps"]
        assert (run.code, gap["cells"], "overwritten v.h" in gap["reason"]) == (3, ["Debug"], True)


def test_a_copy_lacks_ignored_files_unless_the_matrix_keeps_or_names_them(project):
    project.may_write = ["stamp"]
    project.write({"a.c": RETURNS_V, "sdk/v.h": "#define V 0\n", "big/data": "", "named/data": ""})
    body = 'file(WRITE stamp "")\ninclude_directories(sdk)\nadd_test(named cat ${DATA})\n' + ONE_TEST
    matrix = DEBUG + 'cmake: {DATA: "{source}/named/data"}\n'
    project.write({".gitignore": "sdk\nbig\nnamed\n"}).cmake(body, matrix=matrix).commit()
    assert "Git ignores sdk/v.h" in project("run").only("compile")["details"][0]
    assert project.write({"matrix.yaml": matrix + "keep: [sdk]"})("run").code == 0
    copy = next(folder.parent for folder in project.out.glob("cells/Debug/source/*/project/sdk"))
    assert not (copy / "big").exists()


@pytest.mark.parametrize("command", ["run", "check"])
def test_an_ignored_header_that_hides_a_generated_one_is_a_gap(project, command):
    body = "configure_file(v.h.in v.h)\ninclude_directories(${CMAKE_BINARY_DIR})\n" + ONE_TEST
    project.write({"a.c": RETURNS_V, "v.h.in": "#define V 1\n", "v.h": "#define V 0\n", ".gitignore": "/v.h"})
    project.cmake(body, matrix=DEBUG).commit()
    run = project(command)
    assert run.code == 3 and reasons(run)[0].startswith("v.h is no part of a new checkout")


def test_nested_builds_get_the_cells_asserts_or_are_reported(project):
    body = """
        include(ExternalProject)
        ExternalProject_Add(core SOURCE_DIR ${CMAKE_SOURCE_DIR}/core INSTALL_COMMAND ""
          CMAKE_ARGS -DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE} MORE)
    """
    project.write({"core/CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(c C)\nadd_library(c core.c)"})
    project.write({"a.c": "int main(void) {}", "core/core.c": "int core;", "tool.c": "int main(void) {}"})
    matrix = "build_types: [RelWithAsserts]"
    run = project.cmake(body.replace("MORE", "") + ONE_TEST, matrix=matrix)("run")
    assert (run.code, "core/core.c" in run.only("ndebug")["details"][0]) == (3, True)
    assert "external project in core" in project("check").report["gaps"][0]["reason"]

    passed_on = body.replace("MORE", "-DCMAKE_PROJECT_INCLUDE=${CMAKE_PROJECT_INCLUDE}")
    by_hand = "add_custom_target(tool ALL ${CMAKE_C_COMPILER} ${CMAKE_SOURCE_DIR}/tool.c -o made)\n"
    run = project.cmake(passed_on + by_hand + ONE_TEST, matrix=matrix)("run")
    (gap,) = run.report["gaps"]
    assert (run.findings(), run.report["cells"][0]["compiled"]["asserts_live"]) == ([], 2)
    assert (run.code, "compiles tool.c" in gap["reason"]) == (3, True)


@pytest.mark.parametrize(
    "command", ["git stash -q && git stash pop -q", "git commit -qam edit && git checkout -q HEAD~"]
)
def test_git_changes_a_source_during_the_run(project, command):
    project.may_write = ["a.c", ".git"]
    project.write({"a.c": "int main(void) {}"}).cmake(ONE_TEST + meanwhile(project, command), matrix=DEBUG).commit()
    project.git("config", "user.name", "a")
    project.git("config", "user.email", "a@example.org")
    run = project.write({"a.c": "int main(void) { return 0; }"})("run")
    assert (run.code, reasons(run)) == (3, ["a.c changed during the run"])


def test_programs_that_all_cells_build_in_one_place_outside_the_root_are_a_gap(project):
    body = "set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/../bin)\n" + ONE_TEST
    run = project.write({"a.c": "int main(void) {}"}).cmake(body, matrix=TWO)("run", "-j", "1")
    assert reasons(run) == ["another cell builds ../bin/a in the same place, outside `root`"]


def test_a_copy_has_the_branch_the_reflog_and_the_neighbors_of_the_checkout(project):
    body = """
        file(WRITE stamp "")
        add_library(far ../../far.c)
        execute_process(COMMAND git symbolic-ref HEAD WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
        configure_file(.git/logs/HEAD reflog COPYONLY)
    """
    project.folder = project.folder / "app"
    project.out, project.may_write = project.folder / ".buildparity", ["stamp"]
    project.write({"a.c": "int main(void) {}", "../../far.c": "int far;"}).cmake(body + ONE_TEST, matrix=DEBUG).commit()
    assert (project("run").code, has_copy(project)) == (0, True)


def test_a_test_that_is_interrupted_after_it_changed_a_tracked_file(project):
    project.may_write = ["rows.txt"]
    script = """
        echo row >> rows.txt
        if mkdir ../once; then kill -INT $(cat ../pid); sleep 60; fi
        test $(wc -l < rows.txt) = 2
    """.replace("..", str(project.folder.parent))
    body = "add_test(NAME rows COMMAND sh rows.sh WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})\n" + ONE_TEST
    project.write({"a.c": "int main(void) {}", "rows.sh": script, "rows.txt": "row\n"})
    project.cmake(body, matrix=DEBUG).commit()
    assert project.call("sh", "-c", "echo $$ > ../pid; exec env --default-signal=INT buildparity run").code == 130
    assert project("run").code == 0
