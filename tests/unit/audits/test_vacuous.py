import pytest

from orchestrator.audits import vacuous
from orchestrator.sources.file import SourceFile

MAIN = "\nint main(void) { check_it(1); return 0; }"


def definitions(text):
    return vacuous.definitions(SourceFile(text))


def first_lone_assert(text, *helper):
    return vacuous.first_lone_assert(SourceFile(text), *helper)


@pytest.mark.parametrize(
    ("helper", "is_vacuous"),
    [
        ("static void check_it(int a) { assert(a); }", True),
        ("void verify(int a) { assert(a); } void check_it(int a) { verify(a); }", True),
        ("#define check_it(a) assert(a)", True),
        ("auto check_it = [](int a) { assert(a); };", True),
        ("void check_it(int a) { assert(a); if (!a) abort(); }", False),
        ("void check_it(int a) { assert(a); EXPECT_TRUE(a); }", False),
        ('void f() { assert(1); } void check_it(int a) { if (!a) puts("FAILED"); }', False),
        ("void check_it(int a); void f() { assert(1); }", False),
    ],
)
def test_a_helper_is_judged_by_its_body(helper, is_vacuous):
    assert first_lone_assert(helper + MAIN) == (1 if is_vacuous else None)


def test_a_helper_in_another_file_is_followed():
    alias = definitions("#define check_it assert\n")
    assert first_lone_assert(MAIN, lambda name: alias.get(name, "")) == 2
    stops = definitions("void same(int a) { if (!a) exit(1); }")
    assert first_lone_assert("int main() { assert(1); same(1); }", lambda name: stops.get(name, "")) is None


def test_a_macro_may_return_from_main():
    source = "int main(void) { assert(1); finish(); }"
    for body, line in (("return status()", None), ("return 0", 1)):
        macros = definitions(f"#define finish() {body}\n")
        assert first_lone_assert(source, lambda name, macros=macros: macros.get(name, "")) == line


def test_the_line_is_that_of_a_call_and_not_of_a_declaration():
    helper = definitions("void same(int a) { assert(a); }")
    assert first_lone_assert("void same(int);\nint main() { same(1); }", lambda name: helper.get(name, "")) == 2
