"""The conditions that their text alone clears of side effects. One that is cleared wrongly is never looked at again."""

import pytest

from orchestrator.audits.asserts.conditions import only_reads


@pytest.mark.parametrize(
    "condition",
    [
        "a <= b && c != d",
        'x && "y = z++"',
        "p != ((void *)0)",
        "(unsigned long)(n) % sizeof(T) == 0",
        "static_cast<const char *>(p) == q->at",
    ],
)
@pytest.mark.parametrize("is_cxx", [False, True])
def test_what_has_no_call_and_no_write_is_cleared(condition, is_cxx):
    assert only_reads(condition, is_cxx)


@pytest.mark.parametrize(
    "condition",
    ["a = b", "a <<= 1", "*c->at++", "strlen(s)", "v.size()", "(*call)()", "(call)(1)", "table[0](1)", "({ f; })"],
)
@pytest.mark.parametrize("is_cxx", [False, True])
def test_a_call_or_a_write_is_left_to_the_compiler(condition, is_cxx):
    assert not only_reads(condition, is_cxx)


@pytest.mark.parametrize("condition", ["in >> x", "map[key]", "take<int>(x)", "static_cast<Ticket>(1).id", "T{}.id"])
def test_what_may_be_a_call_in_cxx_is_left_to_the_compiler(condition):
    assert not only_reads(condition, is_cxx=True)


def test_c_has_no_operators_that_call():
    assert only_reads("(bits[i] >> 2) > (n)", is_cxx=False)
