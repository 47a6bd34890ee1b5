"""`init` turns lit suites on, with Debian's LLVM and with a plain lit."""

import pytest

from orchestrator.loader import load_spec

LLVM = "/usr/lib/llvm-16"
HEAD = "cmake_minimum_required(VERSION 3.20)\nproject(tiny {})\n"
SITE = """
import lit.formats
config.name, config.suffixes, config.test_format = "tiny", [".test"], lit.formats.ShTest()
config.test_source_root, config.test_exec_root = "@CMAKE_SOURCE_DIR@/test", "@CMAKE_BINARY_DIR@/test"
"""


def init(project, files, *args):
    run = project.write(files)("init", *args)
    assert run.code == 0, run
    return load_spec(project.folder / "matrix.yaml").tests


@pytest.mark.needs(f"{LLVM}/build/utils/lit/lit.py")
@pytest.mark.slow
def test_an_out_of_tree_suite_gets_llvms_own_lit_and_the_tools_that_it_needs(project):
    lists = """
find_package(LLVM 16 REQUIRED CONFIG)
list(APPEND CMAKE_MODULE_PATH ${LLVM_CMAKE_DIR})
include(AddLLVM)
add_executable(tally EXCLUDE_FROM_ALL tally.c)
configure_lit_site_cfg(${CMAKE_SOURCE_DIR}/test/site.in ${CMAKE_BINARY_DIR}/test/lit.site.cfg.py)
add_lit_testsuite(check-tally "Testing" ${CMAKE_BINARY_DIR}/test PARAMS word=done DEPENDS tally FileCheck)
"""
    # Like LLVM's own, it asks a program of the build before it has any test. Newer lits reject its format.
    site = """
import subprocess
config.test_format = lit.formats.ShTest(True)
config.environment["PATH"] = "@CMAKE_BINARY_DIR@:@LLVM_TOOLS_BINARY_DIR@:" + config.environment["PATH"]
assert lit_config.params["word"] in subprocess.check_output("@CMAKE_BINARY_DIR@/tally", text=True)
"""
    files = {
        "CMakeLists.txt": HEAD.format("C") + lists,
        "tally.c": '#include <stdio.h>\nint main(void) { puts("done"); }\n',
        "test/site.in": SITE + site,
        "test/a.test": "RUN: tally | FileCheck %s\nCHECK: done\n",
    }
    (suite,) = init(project, files, "-D", f"LLVM_DIR={LLVM}/cmake")
    assert (suite.program, suite.targets) == (f"{LLVM}/build/utils/lit/lit.py", ["tally"])
    assert project("run", "--cell", "Release").tests("Release") == {"tiny :: a.test": "passed"}


@pytest.mark.needs(f"{LLVM}/bin/mlir-tblgen")
def test_an_installed_mlir_is_found_where_cmake_does_not_look(project):
    # The package itself takes seconds to load, so the project only has to find it.
    lists = "find_package(MLIR CONFIG QUIET PATHS /nowhere NO_DEFAULT_PATH)\n"
    lists = f'if(NOT EXISTS "${{MLIR_DIR}}/MLIRConfig.cmake")\n{lists}message(FATAL_ERROR "no MLIR")\nendif()'
    init(project, {"CMakeLists.txt": HEAD.format("NONE") + lists})
    assert load_spec(project.folder / "matrix.yaml").cmake["MLIR_DIR"].endswith("/lib/cmake/mlir")


@pytest.mark.needs("lit")
def test_a_suite_without_a_generated_configuration_runs_as_its_target_says(project):
    lists = """
add_custom_command(OUTPUT data.txt COMMAND ${CMAKE_COMMAND} -E touch data.txt)
add_custom_target(check COMMAND lit -v -Dbuild=${CMAKE_BINARY_DIR} ${CMAKE_SOURCE_DIR}/test DEPENDS data.txt)
"""
    config = SITE.rpartition("config.test_source_root")[0] + 'config.test_exec_root = lit_config.params["build"]\n'
    files = {"CMakeLists.txt": HEAD.format("NONE") + lists, "test/lit.cfg": config, "test/a.test": "RUN: cat data.txt"}
    (suite,) = init(project, files)
    assert (suite.program, suite.args, suite.targets) == (None, ["-Dbuild={build}", "{source}/test"], ["data.txt"])
    assert project("run", "--cell", "Debug").tests("Debug") == {"tiny :: a.test": "passed"}


@pytest.mark.needs("lit")
@pytest.mark.parametrize(
    ("more", "is_on", "said"),
    [
        ("", True, "lit lists 1 test"),
        ("import absent_module", False, "No module named 'absent_module'"),
        ("lit_config.fatal('build it first')", True, "build it first"),
    ],
)
def test_only_what_no_build_mends_leaves_a_suite_off(project, more, is_on, said):
    lists = "configure_file(test/site.in test/lit.site.cfg.py)\nadd_custom_target(tiny-test-depends)\n"
    files = {"CMakeLists.txt": HEAD.format("NONE") + lists, "test/site.in": SITE + more, "test/a.test": "RUN: true\n"}
    assert [suite.targets for suite in init(project, files)] == ([["tiny-test-depends"]] if is_on else [])
    assert said in (project.folder / "matrix.yaml").read_text()
