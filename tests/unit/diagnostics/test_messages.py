"""The expected values in messages.tsv are model-labelled. Its `origin` column says which examples are real output."""

from __future__ import annotations

import csv
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.diagnostics.build_messages import read_build_output, read_configure_output, read_meson_output
from orchestrator.diagnostics.build_patterns import BUILD_SHAPES
from orchestrator.diagnostics.messages import (
    ANY_REPORT_MARKER,
    Message,
    clean,
    failed_cases,
    read_reports,
    read_test_output,
)
from orchestrator.diagnostics.patterns import SANITIZER_SHAPES, TEST_SHAPES

DATA = Path(__file__).parents[2] / "data"
ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\"}
ROWS = [
    {column: re.sub(r"\\(.)", lambda escape: ESCAPES[escape[1]], value) for column, value in row.items()}
    for row in csv.DictReader(
        (DATA / "messages.tsv").read_text(encoding="utf-8").splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE
    )
]
ASSERTION = "kiln: src/kiln.c:8: fire: Assertion `heat > 900' failed.\n"
GTEST_FAILURE = "[ RUN      ] A.b\na.cc:5: Failure\nValue of: ok\n[  FAILED  ] A.b (0 ms)\n"


def captured(name: str) -> str:
    return clean((DATA / "output" / name).read_text(encoding="utf-8"))


def sites(messages: list[Message]) -> list[tuple[str | None, int | None, str]]:
    return [(message.file, message.line, message.text) for message in messages]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["family"])
@pytest.mark.parametrize("frame", ["{}", "starting up\n\n{}\n\nbye\n"], ids=["alone", "amid-output"])
def test_each_known_message_gives_its_site(row: dict[str, str], frame: str) -> None:
    readers = {"build": read_build_output, "meson": read_meson_output}
    read = readers.get(row["family"].partition("-")[0], read_test_output)
    (message,) = read(clean(frame.format(row["example"])))
    assert (message.file or "", str(message.line or "")) == (row["expected_file"], row["expected_line"])
    assert message.text == row["expected_expression"]
    assert bool(ANY_REPORT_MARKER.search(row["example"].encode())) >= bool(read_reports(clean(row["example"])))


@pytest.mark.parametrize(
    ("text", "kind", "site"),
    [
        ("p: a.c:3: main: La declaración `n > 0' no se cumple.", "assertion", ("a.c", 3, "n > 0")),
        ("p: a.c:3：main: 假设 ‘n > 0’ 失败。", "assertion", ("a.c", 3, "n > 0")),  # noqa: RUF001
        (
            "p: a.cc:3: auto f()::(lambda at a.cc:2:9)::operator()(): Assertion `n' failed.",
            "assertion",
            ("a.cc", 3, "n"),
        ),
        (
            "12:30:01: step 3... /usr/include/v.h:9: T f(): Assertion 'n' failed.",
            "assertion",
            ("/usr/include/v.h", 9, "n"),
        ),
        ('assertion "n > 0" failed: file "a.c", line 3, function: main', "assertion", ("a.c", 3, "n > 0")),
        ("ERROR:a.c:3:main: assertion failed: (n > 0)", "assertion", ("a.c", 3, "n > 0")),
        ('ASSERT: "n > 0" in file a.cpp, line 3', "assertion", ("a.cpp", 3, "n > 0")),
        ("UNREACHABLE executed at a.cpp:3!", "assertion", ("a.cpp", 3, "")),
        ("F0314 09:26:53.5 7 a.cc:3] Check failed: f(n) == 2 (1 vs. 2) odd", "assertion", ("a.cc", 3, "f(n) == 2")),
        ("/v1/vector:9: libc++ Hardening assertion n < 2 failed: index", "assertion", ("/v1/vector", 9, "n < 2")),
        ('a.cc(3): error: in "s/t": check n == 2 has failed [1 != 2]', "check", ("a.cc", 3, "n == 2")),
        ("a.cc:3: ERROR: CHECK( n == 2 ) is NOT correct!", "check", ("a.cc", 3, "n == 2")),
        ("a.cc:3: Failure\nExpected: (n) < (2), actual: 3 vs 2", "check", ("a.cc", 3, "(n) < (2)")),
        ("a.c:3:test_sum:FAIL: Expected 2 Was 1", "check", ("a.c", 3, "Expected 2 Was 1")),
        ("[  ERROR   ] --- 0x1 != 0x2\n[   LINE   ] --- a.c:3: error: Failure!", "check", ("a.c", 3, "0x1 != 0x2")),
        ("*** stack smashing detected ***: terminated", "crash", (None, None, "stack smashing detected")),
        (
            "pure virtual method called\nterminate called without an active exception",
            "crash",
            (None, None, "pure virtual method called"),
        ),
        (
            'Traceback (most recent call last):\n  File "a.py", line 9, in f\n    g()\n'
            '  File "b.py", line 3, in g\nKeyError: 1',
            "crash",
            ("b.py", 3, "KeyError: 1"),
        ),
        (
            "==1==WARNING: MemorySanitizer: use-of-uninitialized-value\n    #0 0x1 in f(int, char) /my dir/a.cc:3:7",
            "sanitizer",
            ("/my dir/a.cc", 3, "use-of-uninitialized-value"),
        ),
        (
            "==1==ERROR: AddressSanitizer: attempting double-free on 0x1\n    #0 0x1 in A::f(int) const a.cc:3",
            "sanitizer",
            ("a.cc", 3, "double-free"),
        ),
    ],
)
def test_other_shapes(text: str, kind: str, site: tuple[str | None, int | None, str]) -> None:
    messages = read_test_output(text)
    assert sites(messages) == [site]
    assert messages[0].kind == kind


@pytest.mark.parametrize(
    "text",
    ["", "expected 3, got 4\n", "panic: runtime error: index out of range\n", "CHECK: Assertion `n' failed.\n"],
)
def test_ordinary_output_holds_no_message(text: str) -> None:
    assert read_test_output(text) == []


def test_the_last_assertion_stopped_the_program() -> None:
    text = GTEST_FAILURE + ASSERTION.replace(":8:", ":2:") + ASSERTION
    (message,) = read_test_output(text)
    assert text[message.offset :] == ASSERTION


@pytest.mark.parametrize(
    "harmless",
    [
        f"[ RUN      ] A.dies\n{ASSERTION}[       OK ] A.dies (1 ms)\n",
        f"# executed command: not --crash kiln\n# | {ASSERTION}# RUN: at line 2\n",
        f'____ test_dies ____\n\n    def test_dies():\n        text = """\n        {ASSERTION}',
        f'    expected = "{ASSERTION}',
    ],
    ids=["gtest-death-test", "lit-expected-crash", "pytest-listing", "quoted"],
)
def test_an_expected_or_quoted_assertion_does_not_hide_the_failure(harmless: str) -> None:
    assert sites(read_test_output(clean(harmless + GTEST_FAILURE))) == [("a.cc", 5, "ok")]


def test_each_sanitizer_report_comes_with_its_own_stack() -> None:
    assert [(message.text, message.frames) for message in read_test_output(captured("sanitizers.txt") * 2)] == [
        ("signed integer overflow", (("/proj/s.cc", 3), ("/proj/s.cc", 6))),
        ("detected memory leaks", (("/proj/s.cc", 4), ("/proj/s.cc", 7))),
        ("detected memory leaks", (("/proj/s.cc", 8),)),
    ]


def test_sanitizer_reports_are_bounded() -> None:
    assert len(read_test_output("".join(f"a.c:{line}:1: runtime error: shift\n" for line in range(1, 99)))) == 20


def test_an_abort_that_asan_reports_is_the_assertion_before_it() -> None:
    assert sites(read_test_output(captured("asan-abort.txt"))) == [("t.c", 7, "c == 9")]


def test_compile_errors_carry_their_context() -> None:
    def read(name: str) -> set[object]:
        return {(error.line, error.frames) for error in read_build_output(captured(name))}

    both = {(3, (("tpl.cc", 4),)), (6, ())}
    assert read("gcc.txt") == {*both, (2, (("tpl.cc", 5),))}
    assert read("clang.txt") == {*both, (5, ())}


@pytest.mark.parametrize(
    ("text", "site"),
    [
        ("C:\\src\\a.cpp(3,7): error C2065: 'n': undeclared", ("C:\\src\\a.cpp", 3, "'n': undeclared")),
        ("/werror/errors/error.c:6:7: error: unused", ("/werror/errors/error.c", 6, "unused")),
        ("a.cu(3): error #177-D: n is unused\n1 error detected", ("a.cu", 3, "n is unused")),
        ("a.c:1:2: warning: old\na.c:3:9: fatal error: b.h: No such file", ("a.c", 3, "b.h: No such file")),
        (
            "ld.lld: error: undefined symbol: f(int)\n>>> referenced by a.cc:3 (/proj/a.cc:3)",
            ("/proj/a.cc", 3, "undefined symbol: f(int)"),
        ),
        ("gcc: error: unrecognized option '-x'", (None, None, "unrecognized option '-x'")),
        ('a.c:3:1: error: first\n    3 | f("b.c:1: error: x");\na.c:3:5: error: second', ("a.c", 3, "first")),
        ("/usr/bin/ld: cannot find -lz\nclang: error: linker command failed", (None, None, "cannot find -lz")),
    ],
)
def test_other_build_errors(text: str, site: tuple[str | None, int | None, str]) -> None:
    assert sites(read_build_output(text)) == [site]


@pytest.mark.parametrize(
    "text",
    [
        captured("ld.txt"),
        captured("gold.txt"),
        "ld.lld: error: duplicate symbol: twice\n>>> defined at a.cc:2\n"
        "ld.lld: error: undefined symbol: halve(int)\n>>> referenced by a.cc:3 (/proj/a.cc:3)\n",
        "mold: error: duplicate symbol: b.o: a.o: twice\nmold: error: undefined symbol: halve(int)\n",
        "duplicate symbol '_twice' in:\n    a.o\nUndefined symbols for architecture arm64:\n"
        '  "halve(int)", referenced from:\n      _main in a.o\nld: symbol(s) not found for architecture arm64\n',
    ],
    ids=["ld", "gold", "lld", "mold", "apple"],
)
def test_every_linker_gives_the_same_symbols(text: str) -> None:
    assert [(error.kind, error.symbol) for error in read_build_output(text)] == [
        ("link", "twice"),
        ("link", "halve(int)"),
    ]


def test_cmake_errors() -> None:
    errors = read_configure_output(captured("cmake.txt") + "CMake Error: No compiler.\n")
    assert sites(errors) == [("check.cmake", 2, "Unknown build type. Use Debug."), (None, None, "No compiler.")]
    assert errors[0].frames == (("CMakeLists.txt", 4),)


def test_failed_cases_include_the_one_that_was_running() -> None:
    text = GTEST_FAILURE + "[  FAILED  ] 1 test, listed below:\n[  FAILED  ] I/P.t/0, where GetParam() = 1\n"
    assert failed_cases(text + "[ RUN      ] A.c\n[       OK ] A.c\n[ RUN      ] A.d\n") == ["A.b", "I/P.t/0", "A.d"]


def test_clean_drops_colors_and_prefixes() -> None:
    assert clean("12: # | \x1b[1;31ma.c:3: x\x1b[0m\r\n") == "a.c:3: x\n"


FRAGMENTS = sorted(
    {shape.marker for shape in (*TEST_SHAPES, *SANITIZER_SHAPES, *BUILD_SHAPES)}
    | {line for row in ROWS for line in row["example"].splitlines(keepends=True)}
    | {"\n", "\r", "\x1b", "[0m", "1: ", "# | ", "a.c:3: ", "CMake Error", "#0 ", "9" * 5000}
)


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5), max_size=20).map("".join))
def test_any_text_is_read(raw: str) -> None:
    text = clean(raw)
    assert clean(text) == text
    assert all(name in text for name in failed_cases(text))
    for message in (*read_test_output(text), *read_build_output(text), *read_configure_output(text)):
        assert 0 <= message.offset < len(text)


@pytest.mark.parametrize("folder", ["/w/a:b", "/w/12:30:05", "/w/copy (2)", "/w/[x] it's"])
def test_a_known_folder_may_have_any_name(folder: str) -> None:
    printed = [
        *read_test_output(f"t: {folder}/v.h:3: chk: Assertion `v' failed.\n", [folder]),
        *read_test_output(f"{folder}/v.h:3:9: runtime error: division by zero\n", [folder]),
        *read_build_output(f"{folder}/v.h:3:9: error: no such name\n", [folder]),
    ]
    assert [(message.file, message.line) for message in printed] == [(f"{folder}/v.h", 3)] * 3
