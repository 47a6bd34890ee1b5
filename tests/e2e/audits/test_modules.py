"""C++20 modules, whose commands name files that only the build may write."""

import pytest

FILES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.28)
        project(tiny CXX)
        set(CMAKE_CXX_STANDARD 20)
        set(CMAKE_CXX_MODULE_STD OFF)
        add_library(units user.cpp)
        target_sources(units PUBLIC FILE_SET CXX_MODULES FILES units.cppm part.cppm)
    """,
    "pool.h": "struct pool {\n#ifndef NDEBUG\nlong audit;\n#endif\n};\n",
    "part.cppm": "export module units:part;\n#ifndef NDEBUG\nexport int audits();\n#endif\n",
    "units.cppm": 'module;\n#include "pool.h"\nexport module units;\nexport import :part;\n',
    "user.cpp": "import units;\nint count() { return audits(); }\n",
}


def found(run):
    return sorted((finding["kind"], finding["location"]["file"]) for finding in run.findings())


@pytest.mark.parametrize(
    "compiler",
    [
        pytest.param("gcc-15", marks=pytest.mark.needs("g++-15")),
        pytest.param("clang-19", marks=pytest.mark.needs("clang++-19", "clang-scan-deps-19")),
    ],
)
@pytest.mark.slow
def test_modules_are_audited_and_checked_both_ways_without_a_write_to_the_tree(project, compiler):
    project.write(FILES | {"matrix.yaml": f"build_types: [Debug]\ncompilers: [{compiler}]\ntests: []\n"})
    both = [("compile", "user.cpp"), ("layout", "pool.h")]
    run = project("check")
    assert (found(run), run.only("compile")["when"], run.report["gaps"]) == (both, [{"asserts": "off"}], [])

    run = project("run")
    assert (found(run), [gap["check"] for gap in run.report["gaps"]]) == ([("layout", "pool.h")], ["tests"])

    (build,) = project.out.glob("cells/*/build")
    before = {path: path.stat().st_mtime_ns for path in build.rglob("*")}
    run = project("check", "--build-dir", str(build))
    assert (found(run), run.report["gaps"]) == (both, [])
    assert {path: path.stat().st_mtime_ns for path in build.rglob("*")} == before

    (build / "CMakeFiles/units.dir/user.cpp.o.modmap").unlink()
    run = project("check", "--build-dir", str(build))
    assert run.findings("compile") == []
    assert {(gap["check"], gap["blocks"]) for gap in run.report["gaps"]} == {("compile", True)}
