"""The readers of GIMPLE and LLVM IR, on what each compiler wrote for tests/data/ir/sample.cpp with `dump_flags`."""

from pathlib import Path

import pytest

from orchestrator.audits.side_effects import constants
from orchestrator.toolchain.ir.code import Call, Compute, Load, Member, Store, Variable
from orchestrator.toolchain.ir.dump import Dump

DATA = Path(__file__).parents[2] / "data" / "ir"


@pytest.fixture(params=["gcc12", "gcc15", "clang16", "clang19"])
def compiler(request):
    return request.param[:-2], DATA / f"{request.param}.txt"


@pytest.fixture
def dump(compiler):
    return Dump.read(*compiler, set())


def statements(dump, symbol, kind):
    return [each for _, each in dump.function(symbol).statements() if isinstance(each, kind)]


def test_only_the_functions_with_code_are_found(dump):
    assert len(dump.texts) == 9
    assert dump.function("_Z5otheri") is None


def test_a_store_names_its_field_and_its_line(dump):
    (member,) = statements(dump, "_Z5storeP4Ring", Member)
    (store,) = (each for each in statements(dump, "_Z5storeP4Ring", Store) if each.address == member.result)
    assert (member.name, store.value, store.site[:2]) == ("count", 7, ("sample.cpp", 6))


def test_a_direct_call_has_its_symbol_and_an_indirect_one_has_none(dump):
    (direct,), (indirect,) = (statements(dump, symbol, Call) for symbol in ("_Z4calli", "_Z8indirectPFiiE"))
    assert (direct.callee, len(direct.arguments)) == (Variable("_Z5otheri", "other", "global"), 1)
    assert isinstance(indirect.callee, str)
    assert indirect.arguments == (1,)


@pytest.mark.parametrize(("argument", "results"), [(1, {10}), (5, {50}), (2, {0}), (None, {None})])
def test_a_switch_leads_to_its_cases(dump, argument, results):
    function = dump.function("_Z4picki")
    known = {register: argument for register, number in function.parameters.items() if number == 0 and argument}
    assert constants.flow(function, function.entry, known).results == results


def test_a_static_variable_is_told_from_a_global_one(dump):
    read = {each.address for each in statements(dump, "_Z7countedv", Load)}
    assert {(each.name, each.scope) for each in read} == {("calls", "static"), ("total", "global")}


def test_a_reference_parameter_is_known(dump):
    assert dump.function("_Z5referRi").references == {"out"}


def test_a_returned_structure_goes_to_the_slot(dump):
    (call,) = statements(dump, "_Z8returnedv", Call)
    assert (call.slot.name, call.arguments) == ("big", ())


def test_an_atomic_update_is_a_read_a_change_and_a_write(dump):
    (change,) = (each for each in statements(dump, "_Z6atomicPi", Compute) if each.operation == "add")
    assert change.result in [each.value for each in statements(dump, "_Z6atomicPi", Store)]
    assert not statements(dump, "_Z6atomicPi", Call)


def test_no_start_of_a_dump_passes_for_the_whole(compiler, tmp_path):
    family, path = compiler
    lines = path.read_text().rstrip().split("\n")
    for end in range(0, len(lines), 3):
        (tmp_path / "part").write_text("\n".join(lines[:end]) + "\n")
        with pytest.raises(EOFError):
            Dump.read(family, tmp_path / "part", set())
