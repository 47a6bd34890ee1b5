import pytest

from orchestrator.toolchain.demangling import LAMBDA, Name, demangle, demangled

ARGUMENTS = "".join(f"5Type{letter}" for letter in "abcdefghijklmnopqrstuvwxyz") * 8


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("push", Name((), "push")),
        ("_Z4pushPi", Name((), "push")),
        ("_ZNSt3setI5EntrySt4lessIS0_ESaIS0_EE6insertERKS0_", Name(("std", "set"), "insert")),
        ("_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE4sizeEv", Name(("std", "basic_string"), "size", True)),
        ("_ZNSolsEi", Name(("std", "basic_ostream"), "operator<<")),
        ("_ZN1AltIiEEbT_", Name(("A",), "operator<")),
        ("_ZNK1AixEi", Name(("A",), "operator[]", True)),
        ("_ZN12_GLOBAL__N_11AD2Ev", Name(("A",), "~A")),
        ("_ZN1a4nameB5cxx11Ev", Name(("a",), "name")),
        ("_ZZ4mainENKUlvE_clEv", LAMBDA),
        ("_ZZ4mainENK3$_0clEv", LAMBDA),
        ("_ZZ4nextvE5calls", Name((), "calls")),
        # The runtime refuses both of these as a whole: one is too long, and the other is new with clang 18.
        (f"_ZN1A4takeE{ARGUMENTS}", Name(("A",), "take")),
        ("_ZNSt3mapIiiE6insertIiTnNSt9enable_ifILb1EiE4typeELi0EEEvT_", Name(("std", "map"), "insert")),
        ("_Z", Name((), "_Z")),
    ],
)
def test_a_symbol_gets_the_name_that_the_source_has(symbol, name):
    assert demangled(symbol) == name


def test_a_whole_symbol_is_printed_as_a_linker_prints_it():
    assert [demangle(symbol) for symbol in ("_Z4dumpRSo", "i", "_Zx")] == ["dump(std::ostream&)", "i", "_Zx"]
