"""Asserts in source text, the project's own macros, and the probes that go into them."""

import pytest

from orchestrator.audits.asserts import text
from orchestrator.audits.asserts.discovery import AssertMacro
from orchestrator.audits.asserts.own_macros import OwnMacros
from orchestrator.audits.reach import shadows
from orchestrator.sources.file import Definition, SourceFile

ROOTS = {"assert": AssertMacro(), "CHECK": AssertMacro(checks_itself=True)}


def uses(source, header="", foreign=""):
    known = text.as_wrappers({"assert": AssertMacro()})
    table = text.wrappers(known, text.definitions(SourceFile(header)), text.definitions(SourceFile(foreign)))
    found = text.uses(SourceFile(source), table, ["assert"], is_header=False)
    return [(use.line, use.last_line, use.macro, use.expression) for use in found if not use.is_foreign]


def test_only_calls_in_code_count():
    source = """// assert(a);
        char *s = "assert(b)"; static_assert(1, ""); x.assert(c); int assert_it(int assert);
        #define MINE(x) \\
          assert(x)
        assert (f(")", ',') &&
           g);
    """
    assert uses(source) == [(5, 6, "assert", "f(\")\", ',') && g")]


def test_macros_lead_to_assert_through_others_and_through_aliases():
    header = """
        #define SAME assert
        #define OUTER(why, c) INNER(c, why)
        #define INNER(c, why) do { SAME(likely(c) && why); } while (0)
        #define POP(s) (assert((s)->n), (s)->a[--(s)->n])
        #define NOT_REACHED assert(0)
        #define NAMES_IT(assert) assert(1)
    """
    assert uses('SAME(a); OUTER("no", b > 1); POP(s); NOT_REACHED; NAMES_IT(f);', header) == [
        (1, 1, "SAME", "a"),
        (1, 1, "OUTER", "b > 1"),
        (1, 1, "POP", ""),
        (1, 1, "NOT_REACHED", ""),
    ]


def test_a_file_may_give_a_name_another_meaning():
    assert uses("#define CHECK(c) if (!(c)) exit(1)\nCHECK(a);", "#define CHECK(c) assert(c)") == []


def test_another_projects_macro_counts_only_if_it_takes_the_condition():
    foreign = "#define DEP_ASSERT(c) assert(c)\n#define CAST(o) (assert(is_tuple(o)), o)\n#define GET(o) CAST(o)[0]"
    assert uses("DEP_ASSERT(a); GET(b); MINE(c);", "#define MINE(o) GET(o)", foreign) == [(1, 1, "DEP_ASSERT", "a")]


@pytest.mark.parametrize("expression", ["0", "false", '0 && "a || b"', '"why" && 0', '!"why"', '(0) && "a" "b"', "!1"])
def test_markers(expression):
    assert text.is_marker(expression)


@pytest.mark.parametrize(
    "expression", ["!0", "n == 0", "f(0)", "f(a, 0)", "0, close(fd)", "0 || a", "0 == n", '!f("s")', "S", "!S"]
)
def test_conditions_that_are_no_markers(expression):
    assert not text.is_marker(expression)


def is_live(body):
    source = f"#define CHECK(c) {body}\n#define UNLIKELY(c) __builtin_expect(!!(c), 0)\n#define WRAP(c) CHECK(c)"
    table = {each.name: each for each in text.definitions(SourceFile(source))} | {
        "CHECK": Definition("CHECK", ["c"], body)
    }
    (check,) = OwnMacros(table.get, {"kOff": Definition("kOff", None, "false")}.get, ROOTS, lambda _: False).checks_in(
        "WRAP(n > 1)"
    )
    assert check.expression == "n > 1"
    return check.live


@pytest.mark.parametrize(
    "body",
    [
        "do { if (UNLIKELY(!(c))) fail(#c); } while (0)",
        "((c) ? (void)0 : abort())",
        "if (!(c)) throw 1",
        "check(c, __LINE__)",
        "if (0) ; else if (!(c)) __builtin_trap()",
        "(c) ? (void)0 : Voidify() & Log().stream()",
    ],
)
def test_macros_that_check(body):
    assert is_live(body)


@pytest.mark.parametrize(
    "body",
    [
        "",
        "((void)0)",
        "((void)(c))",
        "(void)sizeof(!(c))",
        "log(#c)",
        "__builtin_assume(c)",
        "do { if (UNLIKELY(!(c))) __builtin_unreachable(); } while (0)",
        "while (false) check(c)",
        "do { if (0) { check(c); } } while (0)",
        "(true || (c)) ? (void)0 : fail()",
        "do { if (1 >= 2 && !(c)) fail(); } while (0)",
        "false ? static_cast<void>(c) : static_cast<void>(0)",
        "if (1) {} else check(c)",
        "if (::base::kOff && !(c)) fail()",
        "do { break; check(c); } while (0)",
    ],
)
def test_macros_that_do_not_check(body):
    assert not is_live(body)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("((c) || die()) // why", '(BUILDPARITY_REACH(""), ((c) || die())) // why'),
        ("BLOCK(if (!(c)) die();)", 'if (BUILDPARITY_REACH(""), 0) {} else BLOCK(if (!(c)) die();)'),
        ("(c) ? Null() : Log()", 'BUILDPARITY_REACH(""), (c) ? Null() : Log()'),
        ("((void)sizeof(c))", "((void)sizeof(c))"),
        ("assert(c)", "assert(c)"),
        ("(c) ? 0 : assert(!#c)", 'BUILDPARITY_REACH(""), (c) ? 0 : assert(!#c)'),
    ],
)
def test_a_probe_suits_the_form_of_its_macro(body, expected):
    changed = shadows.with_probes(f"#define CHECK(c) {body}\n", ROOTS, {"BLOCK": ["do { s } while (0)"]})
    assert changed.split() == f"#define CHECK(c) {expected}".split()
