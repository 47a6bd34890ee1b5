"""Each cell's verdict is the one that it would have alone, also where the project writes among its sources."""

import pytest

TWO = "build_types: [Release, Debug]\nreruns: 0\n"
ONE_TEST = "add_executable(a a.c)\nadd_test(NAME a COMMAND a)\n"
NOXFILE = "from orchestrator.sessions import register\nregister()"


def outcomes(run, test):
    return [cell["tests"][test] for cell in run.report["cells"]]


def test_programs_and_headers_in_the_source_tree(project):
    body = """
        if(NOT EXISTS ${CMAKE_SOURCE_DIR}/gen)
          string(COMPARE EQUAL ${CMAKE_BUILD_TYPE} Debug CHECKS)
          configure_file(config.h.in ${CMAKE_SOURCE_DIR}/gen/config.h)
        endif()
        set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/bin)
        add_library(b b.c)
    """
    project.write({"a.c": '#include "gen/config.h"\nint main(void) { return CHECKS; }\n', "b.c": "int b;"})
    project.write({"config.h.in": "#cmakedefine01 CHECKS\n", "noxfile.py": NOXFILE, ".gitignore": "__pycache__\n.nox"})
    project.cmake(body + ONE_TEST, matrix=TWO).commit()
    run = project.call("nox", "-j", "2")
    assert (outcomes(run, "a"), run.report["gaps"]) == (["passed", "failed"], [])
    assert project.git("status", "--short") == ""

    again = project.write({"b.c": "int c;"})("run")
    assert outcomes(again, "a") == ["passed", "failed"]
    assert (project.out / "cells/Debug/logs/build.log").read_text().count("Building") == 1


@pytest.mark.parametrize("waits_until", ["[ ! -e gen ]", "true"], ids=["makes-it-again", "overwrites-it"])
def test_a_session_that_starts_while_another_cells_header_is_there(project, waits_until):
    body = f"""
        macro(wait_until condition)
          execute_process(COMMAND sh -c "until ${{condition}}; do sleep 0.05; done"
                          WORKING_DIRECTORY ${{CMAKE_SOURCE_DIR}})
        endmacro()
        string(COMPARE EQUAL ${{CMAKE_BUILD_TYPE}} Debug CHECKS)
        if(CHECKS AND NOT EXISTS ${{CMAKE_SOURCE_DIR}}/../began)
          execute_process(COMMAND mkdir ${{CMAKE_SOURCE_DIR}}/../began)
          wait_until("{waits_until}")
        endif()
        configure_file(config.h.in ${{CMAKE_SOURCE_DIR}}/gen/config.h)
        wait_until("[ -e ../began ]")
    """
    project.write({"a.c": '#include "gen/config.h"\nint main(void) { return CHECKS; }\n'})
    project.write({"config.h.in": "#cmakedefine01 CHECKS\n"}).cmake(body + ONE_TEST, matrix=TWO).commit()
    script = "buildparity run --cell Release & until [ -e gen/config.h ]; do sleep 0.05; done"
    project.call("sh", "-c", f"{script}; buildparity run --cell Debug; wait")
    run = project("report")
    assert (outcomes(run, "a"), run.report["gaps"]) == (["passed", "failed"], [])
    assert project.git("status", "--short") == ""


def test_what_one_cells_tests_leave_is_hidden_from_the_next_and_kept(project):
    body = """
        add_test(NAME write COMMAND sh -c "[ $<CONFIG> = Debug ] || touch ${CMAKE_SOURCE_DIR}/made.txt")
        add_test(NAME read COMMAND cat ${CMAKE_SOURCE_DIR}/made.txt)
        set_tests_properties(read PROPERTIES DEPENDS write)
    """
    project.cmake(body, languages="NONE", matrix=TWO + "severity: {ndebug: off}")
    assert project("run", "--cell", "Release").code == 0
    assert project("run", "--cell", "Debug").tests("Debug")["read"] == "failed"
    assert (project.folder / "made.txt").exists()
    assert outcomes(project("report"), "read") == ["passed", "failed"]


def test_a_file_that_another_cell_overwrote_for_good_is_a_gap(project):
    body = 'if(CMAKE_BUILD_TYPE STREQUAL Release)\n  file(WRITE v.h "#define V 0\\n")\nendif()\n'
    project.write({"a.c": '#include "v.h"\nint main(void) { return V; }\n', "v.h": "#define V 1\n"})
    run = project.cmake(body + ONE_TEST, matrix=TWO)("run", "-j", "1")
    (gap,) = run.report["gaps"]
    assert (run.code, gap["check"], gap["cells"], "v.h" in gap["reason"]) == (3, "build", ["Debug"], True)


def test_a_source_that_changes_during_the_run_is_a_gap(project):
    body = "add_test(NAME editor COMMAND sh -c \"echo '#error new' >> ${CMAKE_SOURCE_DIR}/a.c\")\n"
    project.write({"a.c": "int main(void) {}\n"}).cmake(body + ONE_TEST, matrix="build_types: [Debug]")
    run = project("run")
    assert (run.code, [gap["reason"] for gap in run.report["gaps"]]) == (3, ["a.c changed during the run"])
    assert "Blocking gap (build): a.c changed during the run" in run.output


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
