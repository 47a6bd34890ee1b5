"""A cell's real compile commands are what it claims, or the run says that they are not."""

import pytest

ONE_TEST = "add_executable(a a.c)\nadd_test(NAME a COMMAND a)\n"
PASS = {"a.c": "int main(void) {}\n"}


def test_a_level_that_the_project_forces_is_a_gap_that_does_not_block(project):
    run = project.write(PASS).cmake("add_compile_options(-O2)\n" + ONE_TEST)("run")
    (gap,) = run.report["gaps"]
    assert (run.code, gap["cells"], "every file with -O2" in gap["reason"]) == (0, ["Debug"], True)


def test_flags_that_the_project_takes_away_are_a_blocking_gap(project):
    body = 'set_property(DIRECTORY PROPERTY COMPILE_OPTIONS "")\n' + ONE_TEST
    matrix = "build_types: [Debug]\ndefines: [CHECKS=1]\nflags: [-fwrapv]\nsanitizers: [undefined]\n"
    run = project.write(PASS).cmake(body, matrix=matrix)("run")
    assert run.code == 3 and "-DCHECKS, -fwrapv, -fsanitize=undefined" in run.report["gaps"][0]["reason"]


@pytest.mark.needs("clang-16")
def test_a_compiler_that_the_project_replaces_is_a_blocking_gap(project):
    project.write(PASS).cmake(ONE_TEST, matrix="build_types: [Debug]\ncompilers: [gcc, clang-16]\n")
    text = (project.folder / "CMakeLists.txt").read_text().replace("project(", "set(CMAKE_C_COMPILER gcc)\nproject(")
    run = project.write({"CMakeLists.txt": text})("run")
    assert (run.code, [gap["cells"] for gap in run.report["gaps"]]) == (3, [["Debug-compiler_clang-16"]])


@pytest.mark.needs("meson")
def test_mesons_default_options_lose_to_the_cell(project):
    meson = "project('a', 'c', default_options: ['optimization=2', 'debug=false'])\nexecutable('a', 'a.c')\n"
    run = project.write(PASS | {"meson.build": meson, "matrix.yaml": "build_types: [Debug]\ntests: []\n"})("run")
    assert run.report["cells"][0]["compiled"]["optimization"] == "-O0"


def test_a_presets_project_include_runs_beside_ours(project):
    preset = '{"version": 3, "configurePresets": [{"name": "ci", "cacheVariables": {"CMAKE_PROJECT_INCLUDE": "%s"}}]}'
    project.write(
        {"CMakePresets.json": preset % "${sourceDir}/more.cmake", "more.cmake": "add_definitions(-DTHEIRS=0)"}
    )
    project.write({"a.c": "int main(void) { return THEIRS + OURS; }"})
    assert project.cmake(ONE_TEST, matrix="build_types: [Debug]\npreset: ci\ndefines: [OURS=0]\n")("run").code == 0
