from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.audits.layout import declarations, macro_dependents
from orchestrator.sources.file import SourceFile
from orchestrator.toolchain.preprocessed import Preprocessed


def differs(template):
    """Between the text with and without the part in «»."""
    before, _, rest = template.partition("«")
    part, _, after = rest.partition("»")
    return declarations.difference({"a.h": before + part + after}, {"a.h": before + after})


@pytest.mark.parametrize(
    "text",
    [
        "inline int f() { «check();» return 1; }",
        "struct s *make(void) { «check();» return 0; }",
        'struct S { int get() const noexcept(true) { «check("}");» return a; } int a; };',
        "struct S { S() : a{1}, b(2) { «check();» } int a, b; };",
        "struct S { S() : a{1} { «check();» } int a; };",
        "template <class T> struct S { auto f() -> T { «check();» } «void dump(std::ostream &) const;» };",
        "struct S { public: «static_assert(true); friend class T;» int a; };",
        "«extern int counter; void dump(int);»",
        "«#pragma GCC diagnostic push\n»struct S {};",
    ],
)
def test_what_shapes_no_type_is_left_out(text):
    assert differs(text).files == set()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("struct S { «int a;» };", "S"),
        ("struct alignas(8) S { «int a;» };", "S"),
        ("typedef struct __attribute__((packed)) { «int a;» } S;", "S"),
        ("struct S : decltype(f()) { «int a;» };", "S"),
        ("template <class R, class... A> struct S<R(A...)> { «int a;» };", "S"),
        ("class EXPORT S final : public B { «virtual void dump();» };", "S"),
        ("struct S { «void (*callback)(int);» };", "S"),
        ("struct S { «std::function<void(int)> callback;» };", "S"),
        ("struct S { «int a = f();» };", "S"),
        ("struct S { «unsigned a : sizeof(int);» };", "S"),
        ("struct S { «~S();» };", "S"),
        ('namespace a { extern "C" { struct S { «int a;» }; } }', "S"),
        ("constexpr int size() { return 1 «+ 1»; }", "size"),
        ("const int size = 1 «+ 1»;", "size"),
        ("using Id = «long» int;", "Id"),
        ("enum { one, «two,» count };", "count"),
    ],
)
def test_what_may_shape_a_type_is_kept_and_named(text, name):
    assert name in differs(text).names


def test_a_template_is_told_from_a_plain_class():
    assert differs("template <class T> struct S { «T a;» };").templates == {"S"}
    assert differs("struct S { «int a;» };").records == {"S"}
    assert differs("«template <class T> struct OneSide {};»").names == set()


@given(st.lists(st.sampled_from([*"{}();<>\"'#\n", "struct ", "f", "namespace ", "public:"])))
def test_any_text_differs_from_itself_with_a_struct_in_front(pieces):
    text = "".join(pieces)
    assert declarations.difference({"a.h": "struct S { int a; };\n" + text}, {"a.h": text}).files == {"a.h"}


def test_file_names_are_read_as_gcc_and_clang_write_them():
    preprocessed = '# 1 "ä.h"\nint a;\n# 1 "\\303\\266 \\"x\\".h" 1\nint b;\n'
    assert list(Preprocessed(preprocessed, Path("/")).text_by_path()) == ["/ä.h", '/ö "x".h']


def dependents(**texts):
    return macro_dependents.dependents(
        {name: SourceFile(text) for name, text in texts.items()},
        ["NDEBUG"],
        lambda name: [name] if name in texts else [],
    )


def test_derived_macros_are_followed_to_the_code_that_uses_them():
    found = dependents(
        user="struct S { FIELD };",
        field="#if LEVEL\n#define FIELD int a;\n#endif",
        level="#if 0\n#elif defined(\\\nNDEBUG)\n#else\n#define LEVEL 1\n#endif\nint after;",
    )
    assert found == {"user"}


def test_comments_and_assert_do_not_count():
    own_assert = "#ifdef NDEBUG\n#define assert(x)\n#endif"
    assert dependents(a="// NDEBUG\nvoid f() { assert(1); }", b=own_assert) == set()


def test_a_conditional_include_passes_the_dependence_on():
    chooser = '#ifndef NDEBUG\n#include "debug"\n#include <iostream>\n#endif'
    assert dependents(chooser=chooser, debug="#define EXTRA 1", user="int a[EXTRA];") == {"chooser", "user"}
