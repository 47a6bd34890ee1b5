import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.audits.layout.comparison import differences
from orchestrator.audits.layout.declarations import difference
from orchestrator.audits.layout.templates import compare_templates, located
from orchestrator.sources.file import SourceFile


def compared(text):
    """Between the text with the first and with the second half of each «on¦off»."""
    on, off = ({"a.h": re.sub(r"«([^¦»]*)¦?([^»]*)»", side, text)} for side in (r"\1", r"\2"))
    return compare_templates(on, off, ["a.h"], difference(on, off))


def template(body):
    return f"template <class T, int N = (1 > 0)> struct S {{ {body} T last; }};"


@pytest.mark.parametrize(
    ("body", "label"),
    [
        ("«int mark;»", "mark"),
        ("private: «[[no_unique_address]] mutable std::map<int, T> seen{};»", "seen"),
        ("int a«, *b = nullptr»;", "b"),
        ("«std::function<void(int)> hook;»", "hook"),
        ("«void (*hook)(int);»", "hook"),
        ("«decltype(f()) kept;»", "kept"),
        ("«unsigned seen : 1;»", "seen"),
        ("unsigned bits : «2¦1»;", "bits"),
        ("char bytes[«16¦8»];", "bytes"),
        ("«long¦int» count;", "count"),
        ("using Id = «long¦int»; Id id;", "id"),
        ("static constexpr int size = «2¦1»; T items[size];", "items"),
        ("union { int a; «long wide;» };", "wide"),
        ("constexpr int f() const { return 1; } «int mark;»", "mark"),
        ("S() : a{1}, b(2) {} «int mark;»", "mark"),
        ("bool operator<(S) const { return true; } «int mark;»", "mark"),
        ("«virtual void dump(int) const;»", "virtual dump(int)"),
    ],
)
def test_members_that_differ_are_named(body, label):
    (change,) = compared(template(body)).changes
    found = differences(change)
    assert [*found.only_on, *found.only_off, *found.altered][0] == label


@pytest.mark.parametrize(
    "body",
    [
        "void f() { «check();» }",
        "constexpr int f() const { «check();» return 1; }",
        "«S(int a) : a{a}, b{2} {} explicit S(T); ~S() { check(); }»",
        "«S &operator=(const S &) = delete; bool operator()(int) const; operator bool() const { return 1; }»",
        "«static int count; static constexpr bool checked = true; inline static thread_local T *current{};»",
        "«using Id = int; typedef long Count; using Base::f; typedef void (*Hook)(int);»",
        "using Id = «long¦int»;",
        "«struct Checker { int a; }; struct Later; enum Kind { A, B }; enum class Mode : int;»",
        "«template <class U> void dump(U) const; template <class U> static constexpr bool is = true;»",
        "«friend class Checker; static_assert(N > 0); friend bool operator==(S, S) { return 1; }»",
        "int a = «1¦0»; int b{«1»};",
        "«[[maybe_unused]] const» int a; «const» T *b; «public:»",
        "«void dump() const override;»",
        "using Id = «long¦int»; Id *ids;",
    ],
)
def test_what_takes_no_room_is_neither_a_change_nor_a_doubt(body):
    found = compared(template(body))
    assert (found.changes, found.doubtful) == ([], {})


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("namespace a::b { namespace c {} template <class T> class S «: public Epoch» {}; }", ["a::b::S"]),
        ("template <class T> struct S { struct Node { «int mark;» }; Node *head; };", ["S::Node"]),
        ("struct Plain { «int a;» template <class T> struct S { «T a;» }; };", ["Plain::S"]),
        ("template <class T> struct S {}; template <class T> struct S<T *> { «int a;» };", ["S"]),
        ("template <class T> requires (sizeof(T) > 1) struct alignas(8) S final { «int a;» };", ["S"]),
        ("using Id = «long¦int»; template <class T> struct S { Id id; };", ["S"]),
        ("inline namespace «checked¦fast» { template <class T> struct S { «int a;» }; }", []),
        ("«template <class T> struct OneSide { int a; };»", []),
    ],
)
def test_templates_go_by_their_qualified_names(text, names):
    assert [change.on.name for change in compared(text).changes] == names


def test_a_member_that_only_mentions_what_differs_is_in_doubt():
    found = compared("constexpr bool checked = «true¦false»;" + template("Slot<T, checked> slot;"))
    assert (found.changes, found.doubtful) == ([], {"S": "a.h"})


def test_the_line_is_that_of_the_definition():
    (change,) = compared(template("«int mark;»")).changes
    assert (
        located(
            change, SourceFile("template <class T> struct S;\n// struct S {\ntemplate <class T>\nstruct S {};")
        ).on.line
        == 4
    )


@given(st.lists(st.sampled_from([*"{}()[];<>:,=*~", "struct ", "a ", "template ", "typedef ", "virtual ", "enum "])))
def test_no_text_hides_a_template_before_it(pieces):
    found = compared(template("«int mark;»") + "template <class T> struct Odd {" + "".join(pieces))
    assert [change.on.name for change in found.changes] == ["S"]
