from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.audits.layout import macro_dependents
from orchestrator.sources.file import SourceFile
from orchestrator.sources.lexing import logical_lines, without_comments, without_tables
from orchestrator.toolchain.preprocessed import Preprocessed

GUARDED = "\nstruct pool {\n#ifndef NDEBUG\nlong audit;\n#endif\n};\n/* the end */\n"


def follows_ndebug(text):
    return bool(macro_dependents.dependents({"a.h": SourceFile(text)}, ["NDEBUG"], lambda name: []))


@pytest.mark.parametrize(
    "before",
    [
        'auto a = R"(\n src/*.txt\n)";',
        'auto a = u8R"x(\n )" /*\n)x";',
        'auto a = LR"--(" /* )--";',
        'auto a = VAR"(";',
        "int a = 1'000; char b = '\"'; auto c = \"/*\";",
        "int a = 0xA'B; auto c = \"'/*\";",
        'auto a = u8\'"\'; auto c = "/*";',
        'switch (c) { case\'"\': f("/*"); }',
        'auto a = "one\\\n/* two";',
        'auto a = "one\\\r\n/* two";',
        "// one\\\n/* two",
        "/* one *\\\n/",
        "#include <a/*b>",
        "#if __has_include(<a/*b>)\n#endif",
        "#error don't use src/*.c",
    ],
)
def test_nothing_but_a_comment_hides_the_code_after_it(before):
    assert "long audit;" in without_comments(before + GUARDED, strings=False)
    assert "the end" not in without_comments(before + GUARDED)
    assert follows_ndebug(before + GUARDED)


@pytest.mark.parametrize(
    "text",
    [
        "#ifndef NDE\\\nBUG\nlong audit;\n#endif\n",
        "\ufeff#ifdef NDEBUG\n#define FAST\n#endif\n#ifdef FAST\nlong audit;\n#endif\n",
        "#define LEVEL /* one\n two */ NDEBUG\n#if LEVEL\nlong audit;\n#endif\n",
        '#ifndef NDEBUG\n#define TEXT R"(\n#endif\n)"\nlong audit;\n#endif\n',
    ],
)
def test_directives_are_read_as_the_preprocessor_reads_them(text):
    assert follows_ndebug(text)


def test_a_comment_after_a_digit_separator_is_one():
    assert logical_lines("int a = 1'0; /* it's */ int b;") == "int a = 1'0;   int b;"


def test_a_raw_string_holds_no_directive_and_no_line_marker():
    assert SourceFile('auto a = R"(\n#include "no.h"\n)";\n/**/ #include "yes.h"\n').included_names == ["yes.h"]
    assert set(Preprocessed('# 1 "a.h"\nauto a = R"(\n# 1 "b.h"\n)";\n', Path("/")).paths) == {"a.h"}


@given(st.lists(st.sampled_from(['R"(', ')"', '"', "'", "/*", "*/", "//", "\\", "\n", "1", "a", " "])), st.booleans())
def test_offsets_and_lines_stay(pieces, strings):
    text = "".join(pieces)
    blanked = without_comments(text, strings=strings)
    assert list(map(len, blanked.split("\n"))) == list(map(len, text.split("\n")))


@pytest.mark.parametrize("row", ['  {3.38e+12, 2, "338", -13},', "0x1f, 0xffu,", '"text",'])
def test_a_table_of_literals_is_emptied_and_the_lines_stay(row):
    text = "T table[] = {\n" + f"{row}\n" * 1200 + "};\nint after(void) { return 1; }\n"
    emptied = without_tables(text)
    assert emptied.count("\n") == text.count("\n")
    assert emptied.count(row) < 8
    assert emptied.startswith("T table[] = {\n") and emptied.endswith("};\nint after(void) { return 1; }\n")


@pytest.mark.parametrize("row", ["{1, next()},", "1, n++,", "{1, 2,", '"*/",', "NAME,"])
def test_rows_with_more_than_literals_stay(row):
    text = "\n" + f"{row}\n" * 20
    assert without_tables(text) == text
