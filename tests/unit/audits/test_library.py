"""The format of the tables of library functions, and the names under which a function is found in them."""

import pytest

from orchestrator.audits.side_effects import library
from orchestrator.audits.side_effects.library_tables import parse


def changed(symbol, *arguments):
    """Returns the numbers of the arguments that a call changes, with "" for the world, or None if it is not known."""
    summary = library.override(symbol, arguments) or library.without_code(symbol, arguments)
    if summary is None or summary is library.UNSEEN:
        return None
    return sorted(target.key for write in summary.writes for target in write.targets)


def test_a_row_goes_on_in_indented_lines_and_past_comments():
    table = parse("# a\nconstants: A=0x10\n  B=1\n\nacts, fills 1 if 0 has A|B and const: a{,b}{1,2}\n# b\n  std::c\n")
    (row,) = table.rows
    assert row.names == ("a1", "a2", "ab1", "ab2", "std::c")
    assert row.effects == ("acts", "fills 1")
    assert [(each.test, each.numbers) for each in row.conditions] == [("has", (16, 1)), ("const", ())]


@pytest.mark.parametrize("text", ["write 0: a", "writes: a", "acts if 1: a", "acts if 1 is NO_SUCH: a", "acts a"])
def test_a_wrong_row_is_refused(text):
    with pytest.raises(ValueError):
        parse(text)


@pytest.mark.parametrize(
    ("symbol", "count", "name", "changes"),
    [
        ("__isoc99_sscanf", 4, "sscanf", ["2", "3"]),
        ("__isoc23_strtol", 3, "strtol", ["1"]),
        ("__builtin___sprintf_chk", 5, "sprintf", ["0"]),
        ("__fread_chk", 5, "fread", ["0", "4"]),
        ("__clock_gettime64", 2, "clock_gettime", ["1"]),
        ("__fstat64_time64", 2, "fstat64", ["1"]),
        ("__xpg_strerror_r", 3, "strerror_r", ["1"]),
        ("llvm.memcpy.p0.p0.i64", 4, "memcpy", ["0"]),
        ("llvm.fabs.f64", 1, "fabs", []),
        ("cuMemcpyHtoDAsync_v2_ptsz", 4, "cuMemcpyHtoDAsync", ["0"]),
        ("hipGetDevicePropertiesR0600", 2, "hipGetDeviceProperties", ["0"]),
        ("_Z9atomicAddPii", 2, "atomicAdd", ["0"]),
        ("llvm.nvvm.barrier0", 0, "llvm.nvvm.barrier0", [""]),
        ("llvm.nvvm.read.ptx.sreg.tid.x", 0, "llvm.nvvm.read.ptx.sreg.tid.x", []),
        ("_ZNSt3__15mutex8try_lockEv", 1, "std::mutex::try_lock", ["0"]),
        (
            "_ZNSt3__14__fs10filesystem8__removeERKNS1_4pathEPNS_10error_codeE",
            2,
            "std::filesystem::__remove",
            ["", "1"],
        ),
    ],
)
def test_a_function_is_found_under_its_other_names(symbol, count, name, changes):
    assert (library.source_name(symbol), changed(symbol, *[None] * count)) == (name, changes)


@pytest.mark.parametrize("symbol", ["_link", "read64", "_Z6removei", "__builtin_ia32_xsave", "llvm.made.up", "hiprint"])
def test_a_name_that_only_looks_like_a_listed_one_is_not_known(symbol):
    assert changed(symbol, None) is None


def test_nothing_is_written_through_a_null_pointer_but_the_descriptor_0_is_a_file():
    assert changed("strtol", None, 0, 10) == []
    assert changed("close", 0) == ["0"]
