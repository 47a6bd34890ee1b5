import json
import shutil

import pytest

ASSERTS = "build_types: [RelWithDebInfo, RelWithAsserts]\nreruns: 0\n"
LEVELS = "build_types: [Release, Debug]\nreruns: 0\n"
PROGRAM = "file(GLOB sources *.c *.cpp)\nadd_executable(t ${sources})\nadd_test(NAME t COMMAND t)\n"


@pytest.fixture(autouse=True)
def without_ccache(project):
    """For files this small it only costs time."""
    project.env["CCACHE_DISABLE"] = "1"


def bisect(project, code=0, *run_options):
    assert project("run", *run_options).code == 1
    run = project("bisect", "t", "--files")
    assert run.code == code, run
    return json.loads((project.out / "bisect.json").read_text()), run.output


def contents(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_the_assert_with_a_side_effect_is_found_in_a_header_behind_libraries(project):
    compiler = shutil.which("clang") or shutil.which("clang-16") or "gcc"
    project.cmake(
        """
        add_library(inner STATIC src/inner.c src/idle.c)
        set_target_properties(inner PROPERTIES POSITION_INDEPENDENT_CODE ON)
        add_library(outer SHARED src/outer.c)
        target_link_libraries(outer PRIVATE inner)
        add_executable(t src/main.c)
        target_link_libraries(t outer)
        add_executable(unrelated src/unrelated.c)
        add_test(NAME t COMMAND t)
        add_test(NAME unrelated COMMAND unrelated)
        """,
        matrix=f"{ASSERTS}compilers: [{{name: any, c: {compiler}}}]\n",
    ).write(
        {
            "src/the stack.h": """
                #include <assert.h>
                static inline int push(int *depth, int by) { return *depth += by; }
                static inline void fill(int *depth) {
                  assert(depth);
                  assert(push(depth,
                              1) >
                         0);
                  assert(*depth == 1);
                }
                """,
            "src/inner.c": '#include "the stack.h"\nint inner(void) { int depth = 0; fill(&depth); return depth; }\n',
            "src/idle.c": "#include <assert.h>\nint idle(int n) { assert(n); return n; }\n",
            "src/outer.c": "int inner(void), idle(int);\nint outer(void) { return inner() * idle(1); }\n",
            "src/main.c": "#include <assert.h>\nint outer(void);\nint main(int n) { assert(n); return !outer(); }\n",
            "src/unrelated.c": "int main(void) { return 0; }\n",
        }
    )
    del project.env["CCACHE_DISABLE"]
    project("run")
    before = contents(project.folder / "src", project.out / "cells")
    run = project("bisect", "t", "--files")
    found = json.loads((project.out / "bisect.json").read_text())
    assert run.code == 0, run
    assert (found["format"], found["files"], found["flag"]) == (1, ["src/inner.c"], "-DNDEBUG")
    assert found["lines"] == [{"file": "src/the stack.h", "line": 5, "text": "assert(push(depth, 1) > 0);"}]
    assert "src/the stack.h:5: assert(push(depth, 1) > 0);" in run.output
    assert contents(project.folder / "src", project.out / "cells") == before
    assert not list(project.out.glob("bisect/cells/*/build/**/unrelated.c.o"))


@pytest.mark.slow
def test_two_files_and_two_asserts_that_matter_only_together(project):
    wakes = (
        "#include <assert.h>\nextern int awake;\nvoid {}(int n) {{\n  assert(n);\n  assert(\n    ++awake\n  );\n}}\n"
    )
    project.cmake(PROGRAM, matrix=ASSERTS).write(
        {
            "alarm.c": wakes.format("ring"),
            "rooster.c": wakes.format("crow"),
            "clock.c": "#include <assert.h>\nint tick(int n) { assert(n); return n; }\n",
            "main.c": """
                int awake, tick(int);
                void ring(int), crow(int);
                int main(void) { ring(tick(1)); crow(1); return !awake; }
                """,
        }
    )
    found, _ = bisect(project)
    assert found["files"] == ["alarm.c", "rooster.c"]
    assert [(line["file"], line["line"]) for line in found["lines"]] == [("alarm.c", 5), ("rooster.c", 5)]


@pytest.mark.slow
def test_a_macro_of_the_project_in_cpp_with_state_that_only_asserts_use(project):
    project.cmake(PROGRAM, "CXX", ASSERTS).write(
        {
            "check.hpp": """
                #ifdef NDEBUG
                #define CHECK(condition)
                #else
                #include <cstdlib>
                #define CHECK(condition) if (!(condition)) std::abort();
                #endif
                """,
            "main.cpp": """
                #include "check.hpp"
                #include <initializer_list>
                int main() {
                  int sum = 0;
                #ifndef NDEBUG
                  int turns = 0;
                #endif
                  for (int n : {1, 2}) {
                    CHECK(++turns < 3)
                    CHECK(sum += n)
                    CHECK(n > 0)
                  }
                  return sum != 3;
                }
                """,
        }
    )
    assert project("run").code == 1
    # An outdated report suspects an innocent line, which must not be blamed.
    report = json.loads((project.out / "report.json").read_text())
    report["asserts"] = [{"file": "main.cpp", "line": 11, "expression": "n > 0", "effect": "changes-state"}]
    (project.out / "report.json").write_text(json.dumps(report))
    assert project("bisect", "t", "--files").code == 0
    found = json.loads((project.out / "bisect.json").read_text())
    assert [(line["file"], line["line"]) for line in found["lines"]] == [("main.cpp", 10)]


def test_undefined_behavior_that_only_the_optimizer_exposes_from_a_report_of_one_cell(project):
    project.cmake(PROGRAM, matrix=LEVELS).write(
        {
            "room.c": "int next(int n) { return n + 1; }\nint has_room(int n) { return next(n) > n; }\n",
            "main.c": "int has_room(int);\nint main(void) { return has_room(2147483647); }\n",
        }
    )
    found, output = bisect(project, 0, "--cell", "Release", "--tests", "^t$")
    assert (found["file"], found["flag"], found["passing"]) == ("room.c", "-O3", "Debug")
    assert "line" not in found
    assert "-fwrapv" in output


@pytest.mark.parametrize(
    ("macro", "matrix"),
    [
        ("NDEBUG", ASSERTS),
        ("SLIM", "build_types: [Debug]\nreruns: 0\naxes: {size: {full: {}, slim: {defines: [SLIM]}}}\n"),
    ],
)
def test_no_file_is_blamed_where_layouts_differ(project, macro, matrix):
    project.cmake(PROGRAM, matrix=matrix).write(
        {
            "box.h": f"struct box {{\n#ifndef {macro}\n  int owner;\n#endif\n  int size;\n}};\n",
            "box.c": '#include "box.h"\nint size(struct box *box) { return box->size; }\n',
            "main.c": """
                #include "box.h"
                int size(struct box *);
                int main(void) { int raw[2] = {0, 7}; return size((struct box *)raw) != 7; }
                """,
        }
    )
    found, output = bisect(project, 3)
    assert "unsound" in output
    assert "layout of box" in found["undecided"]
    assert "file" not in found


def test_no_file_is_blamed_for_a_difference_outside_the_objects(project):
    project.cmake(
        'add_executable(t main.c)\nadd_test(NAME t COMMAND t "$<$<CONFIG:Release>:x>")\n', matrix=LEVELS
    ).write({"main.c": "int main(int count, char **words) { return count > 1 && words[1][0]; }\n"})
    found, output = bisect(project, 3)
    assert "the objects alone do not decide" in output
    assert "file" not in found


def test_a_file_is_found_in_a_project_that_writes_among_its_sources(project):
    project.may_write = ["config.h"]
    writes = 'file(WRITE ${CMAKE_SOURCE_DIR}/config.h "#define ${CMAKE_BUILD_TYPE}")\n'
    main = '#include "config.h"\nint main(void) {\n#ifdef Release\n  return 1;\n#endif\n}\n'
    found, _ = bisect(project.cmake(writes + PROGRAM, matrix=LEVELS).write({"main.c": main}), 0)
    assert found["file"] == "main.c"


def test_a_test_with_a_fixture_and_a_helper_that_it_does_not_declare(project):
    project.cmake(
        """
        foreach(name t helper setup)
          add_executable(${name} ${name}.c)
        endforeach()
        add_test(NAME t COMMAND t)
        add_test(NAME setup COMMAND setup)
        set_tests_properties(t PROPERTIES FIXTURES_REQUIRED ready)
        set_tests_properties(setup PROPERTIES FIXTURES_SETUP ready)
        """,
        matrix=ASSERTS,
    ).write(
        {
            "t.c": '#include <stdlib.h>\nint main(void) { return system("./helper") != 0; }\n',
            "setup.c": "int main(void) { return 0; }\n",
            "helper.c": "#include <assert.h>\nint n = 1;\nint main(void) {\n  assert(n--);\n  return n;\n}\n",
        }
    )
    found, _ = bisect(project)
    assert (found["file"], found["line"]) == ("helper.c", 4)
    assert found["builds"] <= 10
