import os

import pytest

from orchestrator import owned
from orchestrator.errors import UserError
from orchestrator.fixes import expressions, macro_calls
from orchestrator.fixes.companions import Companions
from orchestrator.fixes.source import NoFixError, Source
from orchestrator.fixes.statements import calls_on
from orchestrator.fixes.value_types import read_types
from orchestrator.results.asserts import AssertRow


def with_work(body):
    source = Source("a.c", f"void f() {{\n{body}\n}}\n".encode())
    line = source.line_of(source.code.index("assert"))
    statement = dict(calls_on(source, line))["assert"]
    return statement and source.edited(statement.preceded_by(["w;"])).decode()[11:-3]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a(); assert(x); b();", "a(); w; assert(x); b();"),
        ("EACH(i) assert(x) << why;", "EACH(i) { w; assert(x) << why; }"),
        ("if (a) on: assert(x);", "if (a) on: { w; assert(x); }"),
        ("case A::b: assert(x);", "case A::b: w; assert(x);"),
        ("if (a)\n  assert(x); /* b\n c */", "if (a)\n  { w; assert(x); } /* b\n c */"),
        ("if (a)\n  assert(x); // b\nc();", "if (a) {\n  w;\n  assert(x); // b\n}\nc();"),
        ("run([] { assert(x); });", "run([] { w; assert(x); });"),
        (
            "if (a)\n#if B\nb();\n#else\nassert(x);\n#endif",
            "if (a)\n#if B\nb();\n#else\n{\n    w;\n    assert(x);\n}\n#endif",
        ),
        (
            "#if A\nif (a) {\n#else\nif (b) {\n#endif\nassert(x);\n}",
            "#if A\nif (a) {\n#else\nif (b) {\n#endif\nw;\nassert(x);\n}",
        ),
        ("a ? b() : assert(x);", None),
        ("(void)assert(x);", None),
        ("return assert(x), 1;", None),
        ("assert(x), b();", None),
        ("for (; assert(x);) b();", None),
        ("RUN(assert(x));", None),
        ("object.assert(x);", None),
    ],
)
def test_a_statement_goes_before_an_assert_only_where_it_runs_just_as_often(before, after):
    assert with_work(before) == after


def test_an_assert_with_a_directive_inside_is_skipped():
    with pytest.raises(NoFixError, match="directive"):
        with_work("assert(x\n#if A\n&& y\n#endif\n);")


@pytest.mark.parametrize(
    ("code", "is_truth"),
    [("f() == 0", True), ("(a && f())", True), ("!f(a, b)", True), ("f() > 1", True), ("p->f()", False)]
    + [
        (code, False)
        for code in ("!f() + 2", "f() & 2", "a & f() == 2", "a = f() == 0", "a || b ? f() : 2", "f<int>(a)")
    ],
)
def test_only_a_sure_truth_value_is_stored_as_it_is(code, is_truth):
    assert expressions.is_truth_value(code) == is_truth


@pytest.mark.parametrize(
    ("code", "moved"),
    [('f() && "a" "b"', "f()"), ('(a || f()) && "a"', "(a || f())"), ('a || f() && "a"', 'a || f() && "a"')],
)
def test_a_message_stays_behind_only_if_it_joins_the_whole_condition(code, moved):
    assert code[: expressions.length_without_message(code)] == moved


def test_types_are_spelled_as_people_write_them():
    said = "a.c:1:2: error: incompatible types when assigning to type 'struct buildparity_type_{}' from type '{}'\n"
    kinds = ["long unsigned int", "__pid_t' {aka 'int", "char*", "void (*)(int)", "struct <anonymous>"]
    assert read_types("".join(said.format(*each) for each in enumerate(kinds))) == {
        0: "unsigned long",
        1: "pid_t",
        2: "char *",
    }


def test_asserts_that_set_what_the_work_reads_are_its_companions():
    lines = [
        ("void f(struct q *q) { set_t set, old; int fds[2]; int n = 1; use(&n);", None),
        ("assert(is_valid(q));", "none"),
        ("assert(is_small(&n));", "none"),
        ("assert(fill(&set) == 0);", "none"),
        ("assert(open_both(fds) == 0);", "unknown"),
        ("assert(block(q, n, &set, &old, fds[0]) == 0);", "changes-state"),
        ("assert(drop(&set, 2) == 0);", "none"),
        ("assert(memcmp(&set, &old, 4));", "none"),
        ("assert(close_both(fds) == 0); }", "unknown"),
    ]
    source = Source("a.c", "\n".join(text for text, _ in lines).encode())
    effects = {number: effect for number, (_, effect) in enumerate(lines, 1) if effect}
    rows = {line: AssertRow(file="a.c", line=line, expression="", effect=effect) for line, effect in effects.items()}
    assert Companions(source, rows, is_cxx=False).of(6) == [4, 5, 7]


@pytest.mark.parametrize("trouble", ["the disk is full", "a file was just saved"])
def test_no_file_is_replaced_unless_all_can_be(tmp_path, monkeypatch, trouble):
    paths = [tmp_path / "a.c", tmp_path / "b.c"]
    for path in paths:
        path.write_bytes(b"old")
    written = []

    def flush(_):
        written.append(True)
        if len(written) == 2 and trouble == "the disk is full":
            raise OSError("no space")

    monkeypatch.setattr(os, "fsync", flush)
    expected = b"old" if trouble == "the disk is full" else b"older"
    with pytest.raises((OSError, UserError)):
        owned.replace_for_user([(paths[0], b"old", b"new"), (paths[1], expected, b"new")])
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a.c": b"old", "b.c": b"old"}


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("do { errno = 0 ; if (", True),
        ("do { Guard guard ; if ( ! (", True),
        ("do { try { if ( ! (", True),
        ("do { const auto & a = ( argument ) ; auto && b = (", False),
        ("( { int is_true ; if (", False),
    ],
)
def test_work_stays_behind_what_its_macro_does_first(before, expected):
    assert macro_calls._prepares(before.split()) == expected


def test_work_relies_on_an_assert_that_sets_a_variable_of_the_file():
    text = """static int *table; static const int size = 4;
        static int step(void) { return ++table[size - 1]; }
        void start(void) { assert(make(&table)); }
        void other(void) { assert(probe(size)); }
        void run(void) { assert(step()); }"""
    source = Source("a.c", text.replace("{ assert", "{\nassert").encode())
    effects = {4: "unknown", 6: "unknown", 8: "changes-state"}
    rows = {
        line: AssertRow(file="a.c", line=line, expression="", live=["Debug"], effect=each)
        for line, each in effects.items()
    }
    assert Companions(source, rows, is_cxx=False).of(8) == [4]
