"""A precompiled header fits the build's flags alone, and `check` does not build it, so the audits read its text."""

import pytest

SOURCE = "int use(Counter &counter) {\n  assert(counter.next());\n  return counter.calls;\n}\n"
HEADER = "#include <cassert>\nstruct Counter { int calls; int next() { return %s; } };\n"
MESON = "project('tiny', 'cpp')\nstatic_library('use', 'use.cpp', cpp_pch: 'pch/all.hpp')\n"
CLANG = pytest.param("clang++-16", marks=pytest.mark.needs("clang++-16"))


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["g++", CLANG])
@pytest.mark.parametrize("builder", ["cmake", pytest.param("meson", marks=pytest.mark.needs("meson"))])
def test_the_audits_see_a_precompiled_header_as_it_is_now(project, builder, compiler):
    matrix = "build_types: [Release, Debug]\ntests: []\n"
    if builder == "cmake":
        project.cmake("add_library(use use.cpp)\ntarget_precompile_headers(use PRIVATE pch/all.hpp)", "CXX")
    else:
        project.write({"meson.build": MESON})
    project.write({"use.cpp": SOURCE, "pch/all.hpp": HEADER % "calls", "matrix.yaml": matrix})
    project.env["CXX"] = compiler
    run = project("run")
    assert (run.code, [row["effect"] for row in run.report["asserts"]]) == (0, ["none"]), run
    assert project.write({"pch/all.hpp": HEADER % "++calls"})("check").only("side-effect")["location"]["line"] == 2
    assert project.write({"pch/all.hpp": HEADER % "gone"})("check").only("compile")["location"]["file"] == "pch/all.hpp"


@pytest.mark.needs("make")
def test_a_precompiled_header_that_the_source_includes_hides_no_assert(project):
    rules = "use.o: all.hpp.gch\n\t$(CXX) -c use.cpp\nall.hpp.gch:\n\t$(CXX) -x c++-header all.hpp -o $@\n"
    matrix = "build_types: [Debug]\nbuilder: {build: make}\n"
    files = {"all.hpp": HEADER % "++calls", "use.cpp": f'#include "all.hpp"\n{SOURCE}', "matrix.yaml": matrix}
    assert project.write({"Makefile": rules, **files})("check").only("side-effect")["location"]["line"] == 3
