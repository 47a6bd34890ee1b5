"""The conditions that their text alone clears of side effects. One that is cleared wrongly is never looked at again."""

import pytest

from orchestrator.audits.asserts import conditions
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


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("explicit operator bool() { checked = true; return ok; }", {conditions.CONVERSION}),
        ("bool operator==(int n); T &operator*() { return next(); }", {"==", "*"}),
        ("friend bool operator<(Tape &a, int b) { return a.take() < b; }", {"<"}),
        ("explicit operator bool() const { return f(); } T *operator->() { return p; }", set()),
        ("bool operator==(const Pair<A, B> &a, Ref b); bool operator!=(const T &o) const;", set()),
        (
            "T &operator=(T &o); T &operator+=(int); T &operator++(); void *operator new(size_t); int operator()();",
            set(),
        ),
    ],
)
def test_the_operators_that_may_write(code, expected):
    assert conditions.writing_operators(code) == expected


def test_a_condition_with_such_an_operator_is_not_cleared():
    assert conditions.only_reads("t < 1", True, {"=="})
    assert not conditions.only_reads("t == 1", True, {"=="})
    assert not conditions.only_reads("t", True, {conditions.CONVERSION})
