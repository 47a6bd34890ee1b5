import pytest

from orchestrator.sources.file import Definition, SourceFile, source_file


@pytest.mark.parametrize("rows", [500, 50_000])
def test_code_around_a_table_keeps_its_lines_and_follows_an_edit(tmp_path, rows):
    file = tmp_path / "data.c"
    for name in ("first", "second"):
        file.write_text("T table[] = {\n" + '  {1.5, "15"},\n' * rows + f"}};\nint {name}(void);\n")
        assert source_file(file).text.split("\n")[rows + 2] == f"int {name}(void);"
        assert source_file(file).identifiers == {"T", "table", "int", name, "void"}


def test_macros_are_read_across_splices_and_comments():
    text = '#define A(x, ...) f(x, /* one\n two */ "y") \\\n + 1\n// #define B 1\n# define C\n'
    assert SourceFile(text).macros == [
        Definition("A", ["x", "__VA_ARGS__"], 'f(x, " ") + 1', is_variadic=True),
        Definition("C", None, ""),
    ]


@pytest.mark.parametrize(
    ("text", "sets"),
    [
        ("#undef NDEBUG", True),
        ("# define /**/ NDE\\\nBUG 1", True),
        ('#pragma pop_macro("NDEBUG")', True),
        ("#ifdef NDEBUG\n#define NDEBUG_TOO\n#endif", False),
        ("/*\n#undef NDEBUG\n*/", False),
    ],
)
def test_only_a_directive_sets_a_macro(text, sets):
    assert SourceFile(text).sets_macro(["NDEBUG"]) == sets
