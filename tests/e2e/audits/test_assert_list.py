"""The list of asserts, with the real preprocessors."""

import pytest

FILES = {
    "check.h": """
        #include <assert.h>
        #include <stdlib.h>
        #ifdef NDEBUG
        #define REQUIRE(c, why) ((void)0)
        #define VERIFY(c) ((void)sizeof(c))
        #else
        #define REQUIRE(c, why) assert((c) && why)
        #define VERIFY(c) do { if (!(c)) abort(); } while (0)
        #endif
        #define PAIR(n) int n##_a(int v) { assert(v > 1); return v; } int n##_b(int v) { assert(v > 2); return v; }
        static inline int shared(int v) { assert(v != 11); return v; }
    """,
    "main.c": """
        #include "check.h"
        #include <dep.h>
        PAIR(pair)
        int main(int n, char **v) {
          assert(n > 0 && /* why */
                 n < 100);
          REQUIRE(v[0], "a name");
          VERIFY(n != 8);
        #if 0
          assert(n == 10);
        #endif
          DEP_ASSERT(n != 12);
          // assert(n == 13);
          return DEP_GET(n) - shared(1);
        }
    """,
    "always.c": '#undef NDEBUG\n#include "check.h"\nvoid always(int n) { assert(n != 3); }\n',
    "own.c": """
        void fail(const char *);
        #ifdef NDEBUG
        #define assert(c) ((void)(c))
        #else
        #define assert(c) ((c) ? (void)0 : fail(#c))
        #endif
        void own(int n) { assert(n != 7); }
    """,
    "made.c.in": "#include <assert.h>\nvoid made(int n) { assert(n != 2); }\n",
    "windows.c": '#include "check.h"\nvoid f(int n) { REQUIRE(n, "no"); }\n',
    "third_party/unused.c": "void g(int n) { assert(n); }\n",
    ".pc/fix.patch/main.c": "void g(int n) { assert(n); }\n",
    "_deps/dep.h": """
        #define DEP_ASSERT(c) assert(c)
        #define DEP_GET(n) (assert((n) < 9), (n))
        static inline void dep(int n) { assert(n); }
    """,
}
CMAKE = """
    configure_file(made.c.in made.c)
    include_directories(_deps)
    add_executable(main main.c)
    add_library(rest STATIC always.c own.c ${CMAKE_BINARY_DIR}/made.c)
"""
MATRIX = "build_types: [Release, Debug]\ntests: []\naudits: {macros: [{name: VERIFY, header: check.h}]}\n"


def rows(run):
    return {f"{row['file']}:{row['line']}": (row["expression"], row["live"]) for row in run.report["asserts"]}


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang-16", marks=pytest.mark.needs("clang-16"))])
def test_every_assert_has_one_row_with_the_cells_where_it_is_live(project, compiler):
    project.write(FILES).cmake(CMAKE, matrix=MATRIX).commit()
    run = project("check", env={"CC": compiler})
    assert rows(run) == {
        "always.c:3": ("n != 3", ["Release", "Debug"]),
        "check.h:11": ("v != 11", ["Release", "Debug"]),
        "main.c:3": ("v > 1; v > 2", ["Debug"]),
        "main.c:5": ("n > 0 && n < 100", ["Debug"]),
        "main.c:7": ("v[0]", ["Debug"]),
        "main.c:8": ("n != 8", ["Debug"]),
        "main.c:10": ("n == 10", []),
        "main.c:12": ("n != 12", ["Debug"]),
        "own.c:7": ("n != 7", ["Debug"]),
        "windows.c:2": ("n", []),
        "{build}/made.c:2": ("n != 2", ["Debug"]),
    }, run
    assert not run.report["gaps"]
