"""The protocols on output that the real frameworks printed, and on any text at all."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.testing import protocols
from orchestrator.testing.cases import joined
from orchestrator.testing.protocols import PROTOCOLS, BoostTest, Catch2, Doctest, GoogleTest, QtTest
from orchestrator.testing.transcripts import Transcript

RULE, DOTS = "-" * 79, "." * 79
OUTPUTS = {
    "googletest": (
        "[==========] Running 4 tests from 1 test suite.\n[ RUN      ] A.a\nno line feed[       OK ] A.a (0 ms)\n"
        "[ RUN      ] A.ab\n[  SKIPPED ] A.ab (0 ms)\n[ RUN      ] I/P.T/0\n"
        "[  FAILED  ] I/P.T/0, where GetParam() = 1 (0 ms)\n[ RUN      ] A.c\n",
        {"A.a": "passed", "A.ab": "skipped", "I/P.T/0": "failed", "A.c": "crashed"},
        False,
    ),
    "catch2": (
        f"c is a Catch2 v3.16.0 host application.\n{RULE}\n\n{RULE}\nskips\n{RULE}\nc.cpp:4\n{DOTS}\n\n"
        f"c.cpp:4: SKIPPED:\nexplicitly with message:\n  no\n\n{RULE}\nfails\n{RULE}\nc.cpp:5\n{DOTS}\n\n"
        "c.cpp:5: FAILED:\n  CHECK( 1==2 )\n\ntest cases: 3 | 1 passed | 1 failed | 1 skipped\n",
        {"skips": "skipped", "fails": "failed"},
        True,
    ),
    "doctest": (
        '[doctest] doctest version is "2.4.9"\nTEST CASE:  must fail\n\n'
        "Should have failed but didn't! Marking it as failed!\n"
        "TEST CASE:  may\n\nd.cpp:7: ERROR: CHECK( 1==2 ) is NOT correct!\n\n"
        "Allowed to fail so marking it as not failed\n"
        "[doctest] test cases: 4 | 3 passed | 1 failed | 2 skipped\n",
        {"must fail": "failed"},
        True,
    ),
    "boost": (
        'Running 7 test cases...\nb.cpp(7): \x1b[1;31;49merror: in "s/fails": check 1==2 has failed\x1b[0;39;49m\n'
        'unknown location(0): fatal error: in "s/segv": memory access violation at address: 0x00000000\n'
        '\n*** 2 failures are detected in the test module "fold"\n',
        {"s/fails": "failed", "s/segv": "crashed"},
        False,
    ),
    "qt": (
        "********* Start testing of T *********\nPASS   : T::rows(one (a))\nXFAIL  : T::x() later\n   Loc: [q.cpp(9)]\n"
        "PASS   : T::x()\nSKIP   : T::s() no (really)\nFAIL!  : T::q() Received a fatal error.\n"
        "********* Finished testing of T *********\n",
        {"T::rows(one (a))": "passed", "T::x()": "passed", "T::s()": "skipped", "T::q()": "crashed"},
        False,
    ),
    "tap": (
        "\ufeffTAP version 13\r\nok 1 - a\r\nnot ok 2 - a\r\n    ok 1 - of a subtest\r\nok 3 # skip no\r\n"
        "not ok 4 /glib/case - ERROR:t.c:3\r\n1..4\r\n",
        {"a": "passed", "a #2": "failed", "3": "skipped", "/glib/case": "failed"},
        True,
    ),
    "automake": (
        "PASS: a\nFAIL: b.test 1 - x\nPASS: b.test 2 - y\nXPASS: c\n.. contents:: :depth: 2\nFAIL: quoted\n"
        "Testsuite summary for fold 1\n",
        {"a": "passed", "b.test": "failed", "c": "failed"},
        True,
    ),
    "prove": (
        "t/a.t .... ok\nt/bee.t .. \nt/c.t .... \nt/d.t .... skipped: no\nt/bee.t (Wstat: 0 Tests: 3 Failed: 1)\n"
        "t/c.t  (Wstat: 6 (Signal: ABRT) Tests: 1 Failed: 0)\nFiles=4, Tests=6,  0 wallclock secs\nResult: FAIL\n",
        {"t/a.t": "passed", "t/bee.t": "failed", "t/c.t": "crashed", "t/d.t": "skipped"},
        True,
    ),
}
BOOST_SUMMARY = ["--report_level=confirm", "--report_sink=stderr", "--report_format=HRF"]
LINES = sorted({line for text, _, _ in OUTPUTS.values() for line in text.splitlines(keepends=True)})


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_output_gives_its_tests(name):
    text, outcomes, finished = OUTPUTS[name]
    protocol, reading = protocols.read_tests(Transcript(text.encode()))
    assert type(protocol).__module__.endswith(name)
    assert ({case.name: case.outcome for case in joined(reading.cases)}, reading.finished) == (outcomes, finished)


@pytest.mark.parametrize("text", ["ok\n", "all ok\nok then\n", "PASS: a\n", "Result: 4\n", "ran 3 test cases.\n"])
def test_words_that_any_program_may_print_are_no_protocol(text):
    assert protocols.read_tests(Transcript(text.encode())) is None


@given(st.lists(st.sampled_from(LINES) | st.text(max_size=10).map("{}\n".format), max_size=30))
def test_no_mix_of_lines_makes_a_protocol_raise(lines):
    for protocol in PROTOCOLS:
        if reading := protocol.read(iter(lines)):
            assert len(protocol.with_listing(reading, ["fails", "T::x()"]).cases) >= len(reading.cases)
        assert all(protocol.read_listing("".join(lines), [])) or isinstance(protocol, Doctest)


@pytest.mark.parametrize(
    ("protocol", "args", "name", "expected"),
    [
        (GoogleTest(), ["--gtest_filter=A.*", "data"], "A.b", ["data", "--gtest_output=", "--gtest_filter=A.b"]),
        (Catch2(), ["[fast]", "--order", "lex"], "a, [b]*", ["--order", "lex", r"a\, \[b\]\*"]),
        (Doctest(), ["-tc=a*"], "a, b", ["--dt-case-sensitive=1", "--dt-test-case=a? b"]),
        (BoostTest(), ["--run_test=s", "-r", "no", "--", "x"], "s/a", ["--run_test=s/a", *BOOST_SUMMARY, "--", "x"]),
        (QtTest(), ["-silent"], "T::rows(one (a))", ["-silent", "rows:one (a)"]),
        (QtTest(), [], "T::initTestCase()", None),
    ],
)
def test_a_selection_takes_the_place_of_the_users_own(protocol, args, name, expected):
    assert protocol.select(args, [name]) == expected


def test_boost_without_its_summary_has_not_finished():
    _, reading = protocols.read_tests(Transcript(b"Running 2 test cases...\n"))
    assert (reading.finished, reading.may_have_finished) == (False, True)


@pytest.mark.parametrize(
    ("protocol", "args"), [(Catch2(), ["-r", "junit", "--out", "report"]), (Doctest(), ["-r=junit", "--out=report"])]
)
def test_a_later_start_does_not_overwrite_the_report_of_the_first(protocol, args):
    for later in [*protocol.listings(args), protocol.select(args, ["a"])]:
        assert not any("report" in word or "junit" in word for word in later)


def test_catch2s_compact_reporter_is_not_taken_for_all_passing():
    text = b"c.cpp:5: failed: 1==2 for: 1 == 2\ntest cases: 2 | 1 passed | 1 failed\n"
    assert protocols.read_tests(Transcript(text)) is None
