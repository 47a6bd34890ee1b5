"""Which asserts the tests evaluate, with the real compilers."""

import pytest

FILES = {
    "check.h": """
        #include <stdlib.h>
        #define VERIFY(c) do { if (!(c)) abort(); } while (0)
    """,
    "main.c": """
        #define _POSIX_C_SOURCE 200809L
        #include <assert.h>
        #include <signal.h>
        #include <sys/wait.h>
        #include <unistd.h>
        #include "check.h"
        int twice(int);
        int main(int n, char **v) {
          char *none[1] = {0};
          switch (v[1][0]) {
            case 'k': assert(n != 11); raise(SIGKILL); break;
            case 'f': if (!fork()) { assert(n != 12); _exit(0); } wait(0); break;
            case 'e': v[1][0] = 'c'; execve(v[0], v, none); break;
            case 'c': assert(n != 14 &&
                             n != 15); break;
            case 'b': assert(n != 16); break;
            case 's': if (n) VERIFY(twice(n) == 4); else return 1; break;
            case 'n': VERIFY(n != 18); break;
            case 'a': assert(n == 19); break;
            default: assert(!"no such mode");
          }
          return 0;
        }
    """,
    "twice.cpp": """
        #include <cassert>
        constexpr int doubled(int n) { return assert(n < 100), 2 * n; }
        static_assert(doubled(2) == 4, "");
        extern "C" int twice(int n) { return doubled(n); }
        int unused(int n) { assert(n != 5); return n; }
    """,
}
CMAKE = """
    add_compile_options(-Wall -Wextra -pedantic-errors -Werror)
    add_link_options(-Werror)
    set(CMAKE_C_STANDARD 90)
    set(CMAKE_C_EXTENSIONS OFF)
    set(CMAKE_CXX_STANDARD 11)
    add_library(twice SHARED twice.cpp)
    add_executable(main main.c)
    target_link_libraries(main twice)
    add_custom_command(TARGET main POST_BUILD COMMAND main build)
    add_test(NAME killed COMMAND sh -c "$<TARGET_FILE:main> kill || true")
    foreach(mode fork exec shared abort)
      add_test(NAME ${mode} COMMAND main ${mode})
    endforeach()
"""
MATRIX = "build_types: [Debug]\nreruns: 0\naudits: {reach: on, macros: [{name: VERIFY, header: check.h}]}\n"
SMALL = """
    #include <assert.h>
    int main(int n, char **v) {
      assert(v);
      if (n > 5) assert(n != 6);
      return 0;
    }
"""
SMALL_CMAKE = "add_executable(main main.c)\nadd_test(NAME main COMMAND main)\n"


def reach(run):
    return {f"{row['file']}:{row['line']}": row["reached"] for row in run.report["asserts"]}


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang-16", marks=pytest.mark.needs("clang-16"))])
def test_reach_counts_every_process_of_a_test_and_none_of_the_build(project, compiler):
    run = project.write(FILES).cmake(CMAKE, "C CXX", f"{MATRIX}compilers: [{compiler}]\n")("run")
    assert reach(run) == {
        **dict.fromkeys(["main.c:11", "main.c:12", "main.c:14", "main.c:17", "main.c:19", "twice.cpp:2"], True),
        **dict.fromkeys(["main.c:16", "main.c:18", "twice.cpp:5"], False),
        "main.c:20": None,
    }, run
    assert (run.only()["location"]["line"], run.report["gaps"], len(run.report["cells"])) == (19, [], 1), run


def test_sessions_share_one_reach_build_and_warn_of_changed_asserts(project):
    matrix = "build_types: [RelWithAsserts, Debug]\naudits: {reach: on}\n"
    noxfile = "from orchestrator.sessions import register\nregister()\n"
    project.write({"main.c": SMALL, "noxfile.py": noxfile}).cmake(SMALL_CMAKE, matrix=matrix).commit()
    added = "\n      ".join(["assert(n);", "if (n > 6) assert(n <", "9);", "return 0;"])
    project.write({"main.c": SMALL.replace("return 0;", added)})
    run = project.call("nox", "--", "--since", "HEAD")
    finding = run.only()
    assert (run.code, finding["kind"], finding["location"]["line"]) == (0, "unreached-assert", 6), run
    assert finding["reproduce"] == "buildparity run --cell Debug --since HEAD"
    assert [path.name for path in project.out.glob("cells/*-reach")] == ["Debug-reach"]

    run = project("run", "--cell", "Debug", "--tests", "main", "--since", "HEAD")
    assert (set(reach(run).values()), run.findings()) == ({None}, []), run
    assert [gap["check"] for gap in run.report["gaps"]] == ["unreached-assert"]


def test_a_reach_build_that_fails_or_tests_less_is_a_gap(project):
    sabotage = "#error no probes"
    source = SMALL.replace("int main", f"#ifdef BUILDPARITY_REACH\n{sabotage}\n#endif\nint main")
    project.write({"main.c": source}).cmake(SMALL_CMAKE, matrix="build_types: [Debug]\naudits: {reach: on}\n")
    run = project("run")
    (gap,) = run.report["gaps"]
    assert (run.code, run.findings(), set(reach(run).values())) == (0, [], {None}), run
    assert "no probes" in gap["reason"]

    project.write({"main.c": source.replace(sabotage, "#define return return 1 +")})
    run = project("run")
    (gap,) = run.report["gaps"]
    assert (run.code, list(reach(run).values())) == (0, [True, None]), run
    assert gap["reason"].startswith("main did not run as far")


@pytest.mark.needs("make")
def test_a_recursive_make_names_its_files_from_several_folders(project):
    def util(name, extra):
        head = f'#include <assert.h>\n#include "../check.h"\nvoid {name}(int n) {{\n  assert(n < 4);\n'
        return head + extra + "}\n"

    project.write(
        {
            "Makefile": "all:\n\tcd a && cc -c util.c\n\tcd b && cc -c util.c\ncheck:\n\tcc t.c */util.o && ./a.out\n",
            "check.h": FILES["check.h"],
            "a/util.c": util("a", "  VERIFY(n < 5);\n"),
            "b/util.c": util("b", "\n  VERIFY(n < 6);\n"),
            "t.c": "#include <assert.h>\nvoid a(int);\nint main(int n, char **v) { assert(v); a(n); return 0; }\n",
            "matrix.yaml": MATRIX
            + 'builder: {build: make}\ntests: [{runner: command, args: [make, check], cwd: "{build}"}]\n',
        }
    )
    run = project("run")
    assert reach(run) == {
        "a/util.c:4": None,
        "a/util.c:5": True,
        "b/util.c:4": None,
        "b/util.c:6": False,
        "t.c:3": True,
    }
    (gap,) = run.report["gaps"]
    assert gap["reason"].startswith("2 asserts cannot be told apart")
