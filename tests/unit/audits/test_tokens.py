"""The conditions that their text alone clears of side effects. One that is cleared wrongly is never looked at again."""

import pytest

from orchestrator.audits.asserts.text import definitions
from orchestrator.audits.side_effects.functions import SourceFunctions
from orchestrator.audits.side_effects.tokens import Tokens

CODE = """
#define LOOK(c) (*(c)->at)
#define TAKE(c) (*(c)->at++)
int sum(const int *numbers, int count) { int total = 0; for (int i = 0; i < count; i++) total += 1; return total; }
int decode(const char *text) { const char *bytes = text; return static_cast<int>(bytes[1]) << 8; }
int encode(char *text) { char *bytes = text; return bytes[1] = 2; }
int lookup(Table &table) { return table[1]; }
int bump(int *count) { return ++*count; }
int even(int n) { return !n || odd(n - 1); }
int odd(int n) { return n && even(n - 1) && bump(&calls); }
struct A { int next() { return at; } };
struct B { int next() { return at++; } };
"""


@pytest.fixture
def tokens(tmp_path):
    (tmp_path / "code.cpp").write_text(CODE, encoding="utf-8")
    return Tokens(definitions(CODE), SourceFunctions(lambda: [str(tmp_path / "code.cpp")]), lambda path: True)


@pytest.mark.parametrize(
    "condition",
    ["a <= b && c != d", 'x && "y = z++"', "LOOK(c)", "strlen(s) > 1", "sum(v, 2)", "decode(s)", "v.size()"],
)
def test_what_only_reads_is_cleared(tokens, condition):
    assert tokens.is_harmless(condition, is_cxx=True)


@pytest.mark.parametrize(
    "condition",
    [
        "a = b",
        "a <<= 1",
        "in >> x",
        "TAKE(c)",
        "encode(s)",
        "lookup(t)",
        "even(2)",
        "a.next()",
        "unseen()",
        "(*call)()",
    ],
)
def test_what_may_write_is_left_to_the_compiler(tokens, condition):
    assert not tokens.is_harmless(condition, is_cxx=True)
