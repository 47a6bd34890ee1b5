"""Assert macros are found by what they do."""

import random

import pytest

from orchestrator.audits.asserts.behavior import behavior_of
from orchestrator.audits.asserts.discovery import Defined, Discovery, guards_in
from orchestrator.audits.asserts.expansion import Expander, TooLongError, tokens
from orchestrator.audits.asserts.text import definitions
from orchestrator.sources.file import SourceFile

HELPERS = """
    #define LIKELY(x) (__builtin_expect(!!(x), 1))
    #define BEGIN do
    #define END while (0)
    #define AS_BOOL(x) __extension__ ({ int b; if (x) b = 1; else b = 0; b; })
    #define CHECK(c) !(!(c)) ? (void)0 : Voidify() & Message(__FILE__).stream()
    #define COMPARE(name, op, a, b) while (Text* t = Compare##name((a), (b), #a #op #b)) Fatal(t).stream()
    #define SECOND(a, b, name, ...) name
    #define ONE(c) CHECK(c)
    #define TWO(c, why) CHECK(c) << why
"""


def found_in(source, is_product=True):
    file = SourceFile(HELPERS + source)
    table = {}
    for each in definitions(file):
        table.setdefault(each.name, []).append(Defined("a.h", each))
    search = Discovery(table, lambda _: guards_in(file), lambda _: is_product)
    for name in table:
        search.visit(name)
    return {name: macro for name, macro in search.found.items() if name != "assert"}


def switched(head, on, off="((void)0)"):
    return f"#ifdef M_ON\n#define {head} {on}\n#else\n#define {head} {off}\n#endif\n"


@pytest.mark.parametrize(
    ("head", "body", "conditions"),
    [
        ("M(c)", "do { if (!(c)) abort(); } while (0)", (0,)),
        ("M(c)", "((c) || (oops(__LINE__), 0))", (0,)),
        ("M(c)", "BEGIN { if LIKELY(AS_BOOL(c)); else report(#c); } END", (0,)),
        ("M(c)", "do { if (c) break; oops(); } while (0)", (0,)),
        ("M(c)", "if (!(c)) *(volatile int *)0 = 0", (0,)),
        ("M(c)", "if (!(c)) [[unlikely]] throw 1", (0,)),
        ("M(c)", "do { bool ok = static_cast<bool>(c); if (ok == false) oops(); } while (0)", (0,)),
        ("M(c)", "({ __typeof__(c) value = (c); if (!value) abort(); })", (0,)),
        ("M(c)", "do { const bool ok{c}; if (!ok) oops(); } while (0)", (0,)),
        ("M(c)", "if (c); else std::cerr << #c", (0,)),
        ("M(c)", "do { int ok = !!(c); assert(ok); } while (0)", (0,)),
        ("M(bad)", "if (bad) __builtin_trap()", (0,)),
        ("M(env, c)", "((c) ? (void)0 : give_up(env, (env)->count, #c))", (1,)),
        ("M(c, format, ...)", "if (!(c)) say(format, __VA_ARGS__)", (0,)),
        ("M(a, b)", "COMPARE(_EQ, ==, a, b)", (0, 1)),
        ("M(op, a, b)", "COMPARE(op, op, a, b)", (1, 2)),
        ("M(env, c)", "run_check(env, (c), #c)", (1,)),
        ("M(c)", "my_assert(c, __LINE__)", (0,)),
        ("M(...)", "SECOND(__VA_ARGS__, TWO, ONE)(__VA_ARGS__)", (0,)),
    ],
)
def test_a_macro_that_checks_under_one_switch(head, body, conditions):
    (macro,) = found_in(switched(head, body)).values()
    assert (macro.conditions, macro.checks_itself, macro.switches[0]) == (conditions, True, "M_ON")


@pytest.mark.parametrize(
    ("head", "on", "off"),
    [
        ("M(level, text)", "if (level < verbosity) puts(text)", ""),
        ("M(x)", 'printf(#x " is %d", x)', ""),
        ("M(p)", "if (p) free(p)", ""),
        ("M(p)", "((p)->a && (assert((p)->b), (p)->c))", "((p)->a && (p)->c)"),
        ("M(status)", "if (IFEXITED(status)) status = EXITSTATUS(status)", ""),
        ("M(list)", "check_list(list)", ""),
        ("M(c)", "static_assert(c, #c)", ""),
        ("M(c)", "typedef char must_hold[(c) ? 1 : -1]", ""),
        ("M(p)", "(assert((p)->n), pop(p))", "pop(p)"),
        ("M(c)", "if (!(c)) abort()", "if (!(c)) throw 1"),
        ("M(a, b)", "((a) < (b) ? (a) : (b))", "min(a, b)"),
    ],
)
def test_other_macros_with_two_definitions(head, on, off):
    assert found_in(switched(head, on, off)) == {}


def test_an_alias_gets_the_parameters_of_its_target():
    macro = found_in("#ifndef NDEBUG\n#define M TWO\n#else\n#define M(c, why)\n#endif")["M"]
    assert macro.conditions == (0,)
    assert macro.as_function(definitions(SourceFile("#define M TWO"))[0]).body == "TWO(argument0, argument1)"


def test_a_switch_may_lie_in_a_level_or_another_macro():
    source = switched("ONLY(code)", "code", "") + "#define A(c) ONLY(CHECK(c))\n#define B(c) if (LEVEL > 1) CHECK(c)"
    assert {name: macro.switches for name, macro in found_in(source).items()} == {"A": ("M_ON",), "B": ("LEVEL",)}


def test_a_macro_that_ends_in_assert_is_left_to_it():
    found = found_in(switched("M(c)", "assert(c)") + "#define OUTER(c) M(c)\n#define PLAIN(c) assert(c)")
    assert {name: macro.checks_itself for name, macro in found.items()} == {"M": False}


def test_a_macro_that_is_never_off_counts_only_as_the_projects_own_assert():
    source = "#define db_assert(c) ((c) ? (void)0 : panic(#c))\n#define TRY(c) if (!(c)) return -1"
    assert {name: macro.can_be_off for name, macro in found_in(source).items()} == {"db_assert": False}
    assert found_in(source, is_product=False) == {}


def test_the_checks_of_a_test_framework_are_no_asserts():
    source = switched("REQUIRE(c)", "if (!(c)) fail(#c)") + switched("TEST_CASE(name)", "void name()", "")
    assert found_in(source.replace("M_ON", "TESTS_DISABLED")) == {}


def expanded(source, text):
    table = {each.name: each for each in SourceFile(source).macros}
    return " ".join(each.text for each in Expander(table.get).expand(tokens(text)))


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("#define f(x) f(x + 1)", "f(f(a))", "f ( f ( a + 1 ) + 1 )"),
        ("#define J(a, b) K(a, b)\n#define K(a, b) a##b\n#define N 2", "J(x, N) K(x, N)", "x2 xN"),
        ("#define S(x, ...) g(#x, ##__VA_ARGS__)", "S(a > 1) S(b, c, d)", 'g ( "a > 1" ) g ( "b" , c , d )'),
        ("#define G F\n#define F(x) [x]", "G(1) G", "[ 1 ] F"),
    ],
)
def test_expansion(source, text, expected):
    assert expanded(source, text) == expected


def test_an_expansion_has_a_limit():
    source = "\n".join(f"#define M{number}(x) M{number + 1}(x x)" for number in range(40))
    with pytest.raises(TooLongError):
        expanded(source, "M0(a)")


def test_any_tokens_can_be_run():
    words = [
        "if",
        "else",
        "while",
        "for",
        "do",
        "switch",
        "case",
        "default",
        "break",
        "return",
        "(",
        ")",
        "{",
        "}",
        "[",
        "]",
        ";",
        ",",
        "?",
        ":",
        "=",
        "==",
        "&&",
        "||",
        "!",
        "0",
        "1",
        "f",
        "sizeof",
    ]
    chance = random.Random(1)
    for _ in range(3000):
        text = chance.choices([*words, "buildparity_0_"], k=chance.randrange(14))
        behavior = behavior_of(text)
        assert behavior.gated <= behavior.evaluated <= ({0} if "buildparity_0_" in text else set())
