from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.diagnostics.messages import clean, read_test_output
from orchestrator.errors import UserError
from orchestrator.testing.cases import MAX_FILE_BYTES, Case, distinct, stable_name
from orchestrator.testing.readers.any_format import read_results
from orchestrator.testing.readers.junit import read_junit

RESULTS = Path(__file__).parents[2] / "data" / "results"
SAMPLES = sorted(RESULTS.iterdir())
CTEST = {
    "passes <&> é": "passed",
    "fails": "failed",
    "aborts": "crashed",
    "segfaults": "crashed",
    "hangs": "timeout",
    "skips": "skipped",
    "disabled": "skipped",
    "unbuilt": "not-built",
    "needs_fixture": "not-run",
    "needs_file": "not-run",
    "wrong_text": "failed",
    "overflows": "passed",
    "twin": "passed",
    "wobbles": "failed",
    "twin #2": "failed",
}
LIT = {
    "crop :: abort.test": "crashed",
    "crop :: deep/pass.test": "passed",
    "crop :: fail.test": "failed",
    "crop :: unresolved.test": "failed",
    "crop :: unsupported.test": "skipped",
    "crop :: xfail.test": "passed",
    "crop :: xpass.test": "failed",
}
OUTCOMES = {
    "ctest.xml": CTEST,
    "ctest-plain.log": CTEST,
    "ctest-output-on-failure.log": CTEST,
    "ctest-verbose.log": CTEST,
    "ctest-repeat.log": {**CTEST, "wobbles": "flaky"},
    "lit.json": LIT,
    "lit.xml": LIT,
    "gtest.xml": {
        "Cart.Rolls": "passed",
        "Cart.Counts": "failed",
        "Cart.Skips": "skipped",
        "Cart.DISABLED_Flies": "skipped",
        "Small/Load.Fits/0": "passed",
    },
    "pytest.xml": {
        "tests/test_broken.py": "failed",
        "tests/test_kiln.py::test_passes": "passed",
        "tests/test_kiln.py::test_quotes": "failed",
        "tests/test_kiln.py::TestDoor::test_opens[1.5]": "passed",
        "tests/test_kiln.py::test_expected": "passed",
        "tests/test_kiln.py::test_skips": "skipped",
        "tests/test_kiln.py::test_twice": "failed",
        "tests/test_kiln.py::test_aborts": "crashed",
    },
}

Read = Callable[[str], list[Case]]


@pytest.fixture
def read(tmp_path: Path) -> Read:
    def read_text(text: str) -> list[Case]:
        (tmp_path / "upload").write_bytes(text.encode())
        return read_results(tmp_path / "upload").cases

    return read_text


def sample(name: str) -> str:
    return (RESULTS / name).read_text(encoding="utf-8")


def causes(case: Case) -> list[str]:
    return [f"{message.file}:{message.line} {message.text}" for message in read_test_output(clean(case.output))]


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_names_and_outcomes(path: Path) -> None:
    assert {case.name: case.outcome for case in read_results(path).cases} == OUTCOMES[path.name]


@pytest.mark.parametrize(
    ("file", "test", "cause"),
    [
        ("ctest.xml", "aborts", "/proj/t.c:7 c == 9"),
        ("ctest.xml", "overflows", "src/sum.c:9 signed integer overflow"),
        ("ctest-output-on-failure.log", "aborts", "/proj/t.c:7 c == 9"),
        ("ctest-verbose.log", "aborts", "/proj/t.c:7 c == 9"),
        ("ctest-verbose.log", "overflows", "src/sum.c:9 signed integer overflow"),
        ("lit.json", "crop :: abort.test", "/proj/t.c:7 c == 9"),
        ("lit.xml", "crop :: abort.test", "/proj/t.c:7 c == 9"),
        ("gtest.xml", "Cart.Counts", "g.cc:3 wheels == 4"),
        ("pytest.xml", "tests/test_kiln.py::test_quotes", "tests/test_kiln.py:7 66 == 0"),
    ],
)
def test_output_belongs_to_its_test(file: str, test: str, cause: str) -> None:
    assert [causes(case) for case in read_results(RESULTS / file).cases if case.name == test] == [[cause]]


def test_junit_keeps_duplicates_and_only_the_output_that_matters() -> None:
    cases = read_junit(RESULTS / "ctest.xml").cases
    assert [clean(case.output).strip() for case in cases if case.name == "twin"] == ["", "some output"]
    assert [case.output.splitlines()[0] for case in cases if case.name == "needs_file"] == ["Required Files Missing"]


def test_a_lit_name_from_an_undecodable_file_name_can_be_written(read: Read) -> None:
    assert read(r'{"tests": [{"name": "s :: \udce9.test", "code": "FLAKYPASS"}]}') == [Case("s :: ?.test", "flaky")]


def test_generic_junit(read: Read) -> None:
    assert read(
        '\n<?xml version="1.0"?><testsuites><testsuite name="a"><testsuite name="b">'
        '<testcase classname="Io" name="reads"><error message="no disk"/></testcase>'
        '<testcase name="retries"><flakyFailure/></testcase></testsuite></testsuite></testsuites>'
    ) == [Case("Io.reads", "failed", "no disk"), Case("retries", "flaky")]


@pytest.mark.parametrize(
    "prefix",
    [
        "2026-03-14T09:26:53.5891234Z ",
        "linux\tRun ctest\t2026-03-14T09:26:53.5891234Z ",
        "[2026-03-14T09:26:53.589Z] ",
        "09:26:53  ",
        "2026-03-14T09:26:53.589123Z 01O ",
        "\x1b[0;32m",
    ],
    ids=["github", "gh-cli", "jenkins-pipeline", "jenkins", "gitlab", "colors"],
)
@pytest.mark.parametrize("name", ["ctest-verbose.log", "ctest-output-on-failure.log"])
def test_a_log_as_ci_stores_it(read: Read, name: str, prefix: str) -> None:
    lines = ["$ ctest", *sample(name).splitlines(), "Job failed"]
    cases = read("\ufeff" + "".join(f"{prefix}{line}\r\n" for line in lines))
    assert {case.name: case.outcome for case in cases} == CTEST
    assert causes(cases[2]) == ["/proj/t.c:7 c == 9"]


@pytest.mark.parametrize("inner_end", ["0% tests passed, 1 tests failed out of 1\n", ""], ids=["finished", "killed"])
def test_a_ctest_inside_a_test_is_only_output(read: Read, inner_end: str) -> None:
    cases = read(
        "Test project /a\n1/2 Test #1: outer ...***Failed  1 sec\n"
        f"Test project /b\n    Start 1: inner\n1/1 Test #1: inner ...***Failed  1 sec\n{inner_end}"
        "2/2 Test #2: last ....   Passed  1 sec\n50% tests passed, 1 tests failed out of 2\n"
    )
    assert [case.name for case in cases] == ["outer", "last"]


@pytest.mark.parametrize(
    "wrapper",
    [
        '<testsuite><testcase name="a"><failure/><system-out>{}</system-out></testcase></testsuite>',
        "1/1 Test #1: a ...***Failed  1 sec\n{}0% tests passed, 1 tests failed out of 1\n",
    ],
    ids=["junit", "log"],
)
def test_long_output_is_cut_around_its_message(read: Read, wrapper: str) -> None:
    noise = ("noise " * 50 + "\n") * 10_000
    (case,) = read(wrapper.format(f"{noise}p: a.c:3: f: Assertion `n' failed.\n{noise}"))
    assert causes(case) == ["a.c:3 n"]
    assert len(case.output) < 100_000


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_a_truncated_file_is_refused(read: Read, path: Path) -> None:
    text = sample(path.name)
    with pytest.raises(UserError, match="upload is truncated"):
        read(text[: len(text) // 2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("hello\n", "is in none of the formats"),
        ("<html></html>", "not JUnit"),
        ('<?xml version="1.0" encoding="nothing"?><testsuite/>', "not well-formed"),
        ("<testsuite><testcase/></testsuite>", "has no name"),
        ('<!DOCTYPE t [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><testsuite>&b;</testsuite>', "entities"),
        ('{"kind": "ctestInfo"}', "no list of `tests`"),
        ('{"tests": [{"name": "a"}]}', "lacks a `name` or a `code`"),
        ('{"tests": ' + "[" * 100_000, "not valid JSON"),
        ("2/2 Test #2: b ...   Passed  1 sec\n100% tests passed out of 2\n", "results for 1 of 2 tests"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_the_file_and_the_cause(read: Read, text: str, cause: str) -> None:
    with pytest.raises(UserError, match=f"upload.*{re.escape(cause)}"):
        read(text)


def test_a_missing_or_oversized_file_is_refused(tmp_path: Path) -> None:
    path = tmp_path / "results.xml"
    with pytest.raises(UserError, match=r"results\.xml: No such file"):
        read_results(path)
    with path.open("wb") as sparse:
        sparse.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(UserError, match="limit of 1 GiB"):
        read_results(path)


@pytest.mark.parametrize(
    ("name", "stable"),
    [
        ("I/P.T/8-byte object <E5-F0 00-46 BA-55 00-00>", "I/P.T/8-byte object"),
        ("I/P.T/0  # GetParam() = 0x55d18631a381", "I/P.T/0"),
        ('I/P.T/(0x4a10f0 pointing to "a", 0x55d18631a381)', 'I/P.T/(0x... pointing to "a", 0x...)'),
        ("mask/0xdeadbeef/0xffffffffffffffff", "mask/0xdeadbeef/0xffffffffffffffff"),
    ],
)
def test_stable_name(name: str, stable: str) -> None:
    assert stable_name(name) == stable


def test_distinct_avoids_names_that_exist() -> None:
    assert distinct(["a", "a", "a #2", "a"]) == ["a", "a #3", "a #2", "a #4"]


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.sampled_from(SAMPLES), st.integers(0, 5000), st.integers(0, 5000), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused(
    tmp_path_factory: pytest.TempPathFactory, source: Path, cut: int, resume: int, inserted: bytes
) -> None:
    data, path = source.read_bytes(), tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(data[: cut % len(data)] + inserted + data[resume % len(data) :])
    try:
        names = [case.name for case in read_results(path).cases]
    except UserError as error:
        assert str(path) in str(error)
    else:
        assert len(set(names)) == len(names)


def contradictions(tmp_path: Path, text: str) -> list[str]:
    (tmp_path / "upload").write_text(text, encoding="utf-8")
    return read_results(tmp_path / "upload").contradictions


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_the_real_tools_files_do_not_contradict_themselves(path: Path) -> None:
    assert read_results(path).contradictions == []


@pytest.mark.parametrize(
    ("totals", "cases", "contradicted"),
    [
        ('failures="1"', '<testcase name="a"/>', True),
        ('errors="2"', '<testcase name="a"><error/></testcase>', True),
        ('tests="2"', '<testcase name="a"/>', True),
        ('tests="9" failures="1" hostname="tbd"', '<testcase name="a"/>', True),
        ('tests="9" failures="3" hostname="tbd"', '<testcase name="a"><failure/></testcase>', False),
        ('tests="9" doctest_version="2.4.9"', '<testcase name="a"/>', False),
        ('tests="9" name="pytest"', '<testcase name="a"/>', False),
        ('tests="2" skipped="1"', '<testcase name="a"/>', False),
        ('tests="1" failures="2"', '<testcase name="a"><failure/><failure/></testcase>', False),
        ('tests="many"', '<testcase name="a"/>', False),
    ],
)
def test_totals_that_count_more_than_the_cases(tmp_path: Path, totals: str, cases: str, contradicted: bool) -> None:
    text = f"<testsuites {totals}><testsuite {totals}>{cases}</testsuite></testsuites>"
    assert len(contradictions(tmp_path, text)) == contradicted


def test_what_a_suite_reports_beside_its_cases(read: Read) -> None:
    cases = read(
        '<testsuites><testsuite name="io"><testcase name="a" status="ERROR"/><error message="no tear-down"/>'
        '</testsuite><testsuite name="quiet"><system-out>hello</system-out><testcase name="b"/></testsuite>'
        '<testsuite name="sum"><system-err>a.c:3:1: runtime error: overflow</system-err></testsuite></testsuites>'
    )
    assert {case.name: case.outcome for case in cases} == {
        "a": "failed",
        "io": "failed",
        "b": "passed",
        "sum": "passed",
    }
    assert (cases[1].output, causes(cases[3])) == ("no tear-down", ["a.c:3 overflow"])


def ctest_run(folder: str, **passes: bool) -> str:
    lines = [
        f"1/1 Test #{ord(name)}: {name} ...{'   Passed' if passed else '***Failed'}  1 sec\n"
        for name, passed in passes.items()
    ]
    failed = list(passes.values()).count(False)
    return f"Test project {folder}\n{''.join(lines)}50% tests passed, {failed} tests failed out of {len(passes)}\n"


@pytest.mark.parametrize(
    ("second", "outcomes"),
    [
        (ctest_run("/b", t=True), ["flaky", "passed"]),
        (ctest_run("/b", t=False), ["failed", "passed"]),
        (ctest_run("/other", t=True), ["failed", "passed", "passed"]),
        (ctest_run("/b", t=True, u=False), ["failed", "passed", "passed", "failed"]),
    ],
    ids=["rerun passes", "rerun fails", "another tree", "another configuration"],
)
def test_only_a_rerun_of_failed_tests_makes_them_flaky(read: Read, second: str, outcomes: list[str]) -> None:
    assert [case.outcome for case in read(ctest_run("/b", t=False, u=True) + second)] == outcomes


def test_a_summary_that_counts_more_failures_than_the_log(tmp_path: Path) -> None:
    log = ctest_run("/b", t=True).replace("0 tests failed", "1 tests failed")
    assert contradictions(tmp_path, log) == ["counts more failed tests than it shows: 1 against 0"]


def test_a_disabled_test_does_not_make_up_for_a_lost_line(read: Read) -> None:
    lines = sample("ctest-plain.log").splitlines(keepends=True)
    with pytest.raises(UserError, match="results for 13 of 14 tests"):
        read("".join(line for line in lines if "wrong_text" not in line))


@pytest.mark.parametrize(("passes", "unnamed"), [(0, None), (1, "passed")])
def test_a_suite_log_stands_for_passes_only_if_it_counts_some(tmp_path: Path, passes: int, unnamed: str) -> None:
    head = f"====\n   l 1: ./test-suite.log\n====\n\n# TOTAL: {passes + 1}\n# PASS:  {passes}\n# SKIP:  1\n\n"
    (tmp_path / "log").write_text(head + "SKIP: a\n=======\n\nSKIP a (exit status: 77)\n")
    assert read_results(tmp_path / "log").unnamed == unnamed
