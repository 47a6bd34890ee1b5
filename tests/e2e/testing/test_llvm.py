"""lit suites as LLVM's users write them, with Debian's LLVM 16 and its lit."""

import shlex
from pathlib import Path

import pytest

LLVM = Path("/usr/lib/llvm-16")
LIT = LLVM / "build/utils/lit/lit.py"
ONE_CELL = "build_types: [Debug]\nreruns: 0\ntimeouts: {test: 100}\nseverity: {layout: off, vacuous-test: off}\n"
TOOL = """
    #include "llvm/Support/Casting.h"
    #include "llvm/Support/InitLLVM.h"
    struct Node { char kind; };
    struct Add : Node { static bool classof(const Node *node) { return node->kind == '+'; } };
    int main(int count, char **words) {
      llvm::InitLLVM init(count, words);
      Node node{words[1][0]};
      for (int line = 0; line < 40; ++line) fputs("chatter\\n", stderr);
      if (node.kind == 'a') return llvm::cast<Add>(&node)->kind;
      if (node.kind == 'b') return llvm::cast<Add>(&node)->kind;
      if (node.kind == 'c') return llvm::cast<Add>(&node)->kind;
      llvm_unreachable("unknown kind");
    }
"""


@pytest.mark.needs(str(LIT), str(LLVM / "bin/llvm-symbolizer"), "llvm-config-16", "gdb")
@pytest.mark.slow
def test_each_bad_cast_has_its_own_line_also_in_a_copy_of_llvms_header(project):
    project.write(
        {
            "tool.cpp": TOOL,
            "include/llvm/Support/Casting.h": (LLVM / "include/llvm/Support/Casting.h").read_text(),
            "test/lit.cfg.in": f"""
                import lit.formats
                config.name, config.suffixes, config.test_format = "T", [".test"], lit.formats.ShTest()
                config.test_source_root, config.test_exec_root = "@CMAKE_SOURCE_DIR@/test", "@CMAKE_BINARY_DIR@"
                config.environment["PATH"] = "@CMAKE_BINARY_DIR@:{LLVM}/bin:/usr/bin"
            """,
            "test/missing.test": "RUN: no-such-tool",
            "test/plain.test": "RUN: tool a",
            "test/piped.test": "RUN: tool b 2>&1 | FileCheck %s\nCHECK: {{^done}}",
            "test/gdb.test": "RUN: env LLVM_DISABLE_SYMBOLIZATION=1 tool c",
            "test/unreachable.test": "RUN: tool d 2>&1 | FileCheck %s\nCHECK: {{^done}}",
        }
    )
    body = f"""
        add_executable(tool tool.cpp)
        target_include_directories(tool PRIVATE include {LLVM}/include)
        target_link_libraries(tool {LLVM}/lib/libLLVM-16.so)
        configure_file(test/lit.cfg.in test/lit.cfg.py @ONLY)
    """
    suite = f"tests: [{{runner: lit, program: {LIT}, args: ['{{build}}/test']}}]\n"
    run = project.cmake(body, "CXX", ONE_CELL + suite)("run")
    found = {finding["tests"][0]: finding for finding in run.findings("assertion")}
    assert {test: finding["location"] for test, finding in found.items()} == {
        "T :: plain.test": {"file": "tool.cpp", "line": 9},
        "T :: piped.test": {"file": "tool.cpp", "line": 10},
        "T :: gdb.test": {"file": "tool.cpp", "line": 11},
        "T :: unreachable.test": {"file": "tool.cpp", "line": 12},
    }
    assert run.only("test")["tests"] == ["T :: missing.test"]
    assert found["T :: unreachable.test"]["title"] == "Unreachable code is reached: unknown kind"
    assert [gap for gap in run.report["gaps"] if gap["check"] == "tests"] == []


CASES = """
    #include <gtest/gtest.h>
    #include <cassert>
    TEST(Grid, First) {}
    TEST(Grid, Aborts) { assert(1 == 2); }
    TEST(Grid, Fails) { FAIL() << "no grid"; }
    TEST(Grid, Last) {}
    struct Broken : testing::Test { static void SetUpTestSuite() { assert(2 == 3); } };
    TEST_F(Broken, Never) {}
    struct Sizes : testing::TestWithParam<int> {};
    TEST_P(Sizes, Fit) { assert(GetParam() != 1); }
    INSTANTIATE_TEST_SUITE_P(All, Sizes, testing::Values(1, 2));
"""


@pytest.mark.skipif(not Path("/usr/include/gtest/gtest.h").exists(), reason="needs GoogleTest")
@pytest.mark.needs("lit", str(LIT))
@pytest.mark.slow
def test_the_googletest_format_is_reported_by_case(project):
    config = "import lit.formats\nconfig.name, config.test_format = 'U', lit.formats.GoogleTest('.', 'Tests')\n"
    body = """
        add_executable(GridTests cases.cpp)
        set_target_properties(GridTests PROPERTIES RUNTIME_OUTPUT_DIRECTORY unit)
        target_link_libraries(GridTests gtest_main gtest pthread)
        configure_file(lit.cfg.py unit/lit.cfg.py COPYONLY)
    """
    suites = f"""tests:
      - {{runner: lit, name: new, args: ['{{build}}/unit']}}
      - {{runner: lit, name: old, args: ['{{build}}/unit'], program: {LIT}}}
    """
    run = project.write({"cases.cpp": CASES, "lit.cfg.py": config}).cmake(body, "CXX", ONE_CELL + suites)("run")
    outcomes = {
        "Grid/First": "passed",
        "Grid/Aborts": "crashed",
        "Grid/Fails": "failed",
        "Grid/Last": "passed",
        "Broken": "crashed",
        "All/Sizes/Fit/0": "crashed",
        "All/Sizes/Fit/1": "passed",
    }
    expected = {f"{lit}/U :: ./GridTests/{case}": result for lit in ("new", "old") for case, result in outcomes.items()}
    assert (run.tests("Debug"), [gap for gap in run.report["gaps"] if gap["check"] == "tests"]) == (expected, [])
    by_line = {finding["location"]["line"]: finding for finding in run.findings()}
    assert by_line.keys() == {4, 5, 7, 10}
    again = project(*shlex.split(by_line[10]["reproduce"])[1:])
    assert again.tests("Debug") == dict.fromkeys(by_line[10]["tests"], "crashed")


@pytest.mark.skipif(not Path("/usr/include/gtest/gtest.h").exists(), reason="needs GoogleTest")
@pytest.mark.needs("lit")
@pytest.mark.slow
def test_a_sanitizer_report_in_a_passing_googletest_case_is_seen(project):
    config = "import lit.formats\nconfig.name, config.test_format = 'U', lit.formats.GoogleTest('.', 'Tests')\n"
    case = "#include <gtest/gtest.h>\nvolatile int most = 2147483647;\nTEST(Sum, Wraps) { most = most + 1; }\n"
    body = """
        add_executable(SumTests sum.cpp)
        set_target_properties(SumTests PROPERTIES RUNTIME_OUTPUT_DIRECTORY unit)
        target_link_libraries(SumTests gtest_main gtest pthread)
        configure_file(lit.cfg.py unit/lit.cfg.py COPYONLY)
    """
    matrix = f"{ONE_CELL}sanitizers: [undefined]\ntests: [{{runner: lit, args: ['{{build}}/unit']}}]\n"
    run = project.write({"sum.cpp": case, "lit.cfg.py": config}).cmake(body, "CXX", matrix)("run")
    assert run.only("sanitizer")["location"] == {"file": "sum.cpp", "line": 3}
