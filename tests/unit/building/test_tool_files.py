"""The readers of files that CMake, ninja, ctest, gdb and compilers write."""

import contextlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.audits.asserts.liveness import is_live
from orchestrator.audits.vacuous import first_lone_assert
from orchestrator.building import ninja
from orchestrator.building.cmake import tree as cmake
from orchestrator.diagnostics.locator import Locator
from orchestrator.errors import UserError
from orchestrator.results.files import read_record
from orchestrator.results.model import CellResult
from orchestrator.sources.file import SourceFile
from orchestrator.sources.lexing import without_comments
from orchestrator.testing.preload import read_backtrace
from orchestrator.testing.runners.ctest import declarations, last_log
from orchestrator.testing.runners.gtest import read_listing
from orchestrator.toolchain.commands import CompileCommand

PIECES = [
    *("build ", ": ", "$", "$ ", "|", "\n", " ", "a", "(", ")", "[=[", "]=]", '"', "\\", "'", "/*", "//", "{", "}"),
    *("add_test(", "subdirs(", "include(", "FAILED: ", "[code=9] ", "[1/2] ", "1/2 Testing: a\n1/2 Test: a\n"),
    *("#0 ", " at /a:1", "<signal handler called>", "main()", "assert(", "#define assert(", "S.\n  a", '"format": 1'),
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.binary(max_size=60))
def test_no_reader_raises(tmp_path_factory, text, data):
    folder = tmp_path_factory.mktemp("tree")
    for name in ("build.ninja", "CTestTestfile.cmake", "CMakeCache.txt", "log"):
        (folder / name).write_text(text)
    (folder / ".ninja_deps").write_bytes(b"# ninjadeps\n\x04\0\0\0" + data)
    assert isinstance(ninja.Graph(folder).needed_for(["a"]), set)
    assert isinstance(ninja.recorded_includes(folder), dict)
    assert isinstance(cmake.CMakeTree(folder).variables, dict)
    assert all(isinstance(step.output, str) for step in ninja.failed_steps(text.splitlines(keepends=True)))
    assert all(isinstance(name, str) for name, _, _ in declarations.declared_tests(folder))
    assert all(part.end > part.start for parts in last_log.sections(folder / "log").values() for part in parts)
    assert len(without_comments(text, strings=False)) == len(text)
    for read in (
        read_backtrace,
        read_listing,
        is_live,
        lambda text: first_lone_assert(SourceFile(text)),
        cmake.unused_variables,
    ):
        read(text)
    with contextlib.suppress(UserError):
        read_record(folder / "log", CellResult)


def test_sources_beside_a_foreign_build_tree_of_the_same_name_stay_sources():
    locator = Locator(Path("/w/src/lib"), Path("/w/src/lib"), Path("/w/build/lib"))
    assert [locator.name(Path(f"/w/{top}/lib/a.c"))[0] for top in ("src", "build")] == ["a.c", "{build}/a.c"]
    assert Locator(Path("/"), Path("/"), Path("/build")).portable("a/b //c") == "a/b //c"


def test_a_command_loses_what_writes_files():
    command = 'ccache cc -D A -DS=\\"x\\" -I "/a b" -include p.h -MD -MT o -MF o.d -Winvalid-pch -o o -c /s/a.c'
    unit = CompileCommand(Path("/s/a.c"), Path("/b"), command, "o")
    assert (unit.program, unit.flags, unit.language) == ("cc", ["-DA", '-DS="x"', "-I/a b", "-include", "p.h"], "c")


@pytest.mark.parametrize(
    ("macros", "live"),
    [
        ("#define NDEBUG 0\n", False),
        ("#define X 1\n", True),
        ("#define assert(expr) (__ASSERT_VOID_CAST (0))\n", False),
        ("#define assert(e) ((void)sizeof(e))\n", False),
        ("#define NDEBUG 1\n#define assert(e) ((void) sizeof ((e) ? 1 : 0), (e) ? 0 : __assert_fail(#e))\n", True),
        ("#define assert(...) check(__VA_ARGS__)\n", True),
    ],
)
def test_liveness_goes_by_the_definition_of_assert(macros, live):
    assert is_live(macros) == live


@pytest.mark.parametrize(
    ("body", "vacuous"),
    [
        ("assert(check_digit(1)); return 0;", True),
        ('/* CHECK(x) */ puts("exit(1)"); assert(x); exit(0);', True),
        ("assert(x); return y;", False),
        ("assert(x); if (y) exit(1);", False),
        ("assert(x); EXPECT_EQ(1, y);", False),
        ("static_assert(x);", False),
    ],
)
def test_a_test_is_vacuous_only_with_no_other_way_to_fail(body, vacuous):
    assert first_lone_assert(SourceFile(f"\nint main(void) {{ {body} }}")) == (2 if vacuous else None)
