"""From result files and output to sites. The files in data/frameworks are from Catch2 2.13 and doctest 2.4."""

import json
from pathlib import Path

import pytest

from orchestrator.diagnostics.locator import Locator
from orchestrator.diagnostics.stacks import Frame, Stack, site_in
from orchestrator.findings.sites import site_key, title
from orchestrator.testing.failures import hidden_assertion, merged, read_failures
from orchestrator.testing.readers.any_format import read_results
from orchestrator.testing.runners.lit import literal_names

DATA = Path(__file__).parents[2] / "data"
BAD_CAST = "tool: {}/include/llvm/Support/Casting.h:578: To llvm::cast(From*): Assertion `isa<To>(Val)' failed.\n"


@pytest.fixture
def locator(tmp_path):
    return Locator(tmp_path, tmp_path, tmp_path / "build")


def summary(path, locator):
    """Each test's outcome, and the place and title of its failure."""
    results = read_results(path)
    assert results.contradictions == []
    lines = {}
    for case in results.cases:
        failures = read_failures(case.name, case.outcome, case.output, locator, case.reason)
        words = [f"{failure.location} {title(failure)}" for failure in failures]
        lines[case.name.rpartition(".")[2]] = " ".join([case.outcome, *words])
    return lines


def test_catch2(locator):
    assert summary(DATA / "frameworks/catch2.xml", locator) == {
        **dict.fromkeys(["passes", "may fail", "should fail", "should fail but passes", "warns", "parts/a"], "passed"),
        "fails": "failed c.cpp:6 n == 2",
        "throws": "failed c.cpp:11 no disk",
        "says": "failed c.cpp:12 gave up",
        "parts/b": "failed c.cpp:13 1",
        "aborts": "crashed c.cpp:14 SIGABRT - Abort (abnormal termination) signal",
    }


def test_doctest(locator):
    found = summary(DATA / "frameworks/doctest.xml", locator)
    assert [found[name] for name in ("fails", "warns", "parts/b", "aborts")] == [
        "failed d.cpp:6 n == 2",
        "passed",
        "failed d.cpp:14 1",
        "crashed None SIGABRT (abort)",
    ]
    (failure,) = read_failures("all", "failed", (DATA / "frameworks/doctest.txt").read_text(), locator)
    assert (str(failure.location), failure.message) == ("d.cpp:12", "gave up")


def test_bazel_keeps_a_tests_log_in_its_suite(tmp_path, locator):
    suite = '<testsuite name="{0}"><testcase name="{0}"><error message="exited with error code {1}"/></testcase>'
    suite += "<system-out>{2}</system-out></testsuite>"
    suites = [suite.format("a", 134, "a: a.c:3: f: Assertion `n' failed."), suite.format("b", 139, "")]
    (tmp_path / "test.xml").write_text(f"<testsuites>{''.join(suites)}{suite.format('c', 1, '')}</testsuites>")
    assert summary(tmp_path / "test.xml", locator) == {
        "a": "crashed a.c:3 Assertion `n' fails",
        "b": "crashed None SIGSEGV (segmentation fault)",
        "c": "failed None ",
    }


@pytest.mark.parametrize(
    ("file", "test", "reason"),
    [
        ("ctest.xml", "segfaults", "SIGSEGV"),
        ("ctest-plain.log", "segfaults", "SIGSEGV"),
        ("ctest-plain.log", "aborts", "SIGABRT"),
        ("ctest-plain.log", "wrong_text", "Required regular expression not found"),
        ("lit.json", "crop :: abort.test", "SIGABRT"),
        ("lit.json", "crop :: xpass.test", "XPASS"),
        ("lit.xml", "crop :: xpass.test", "XPASS"),
    ],
)
def test_the_runners_reason_is_kept(file, test, reason):
    assert reason in next(case.reason for case in read_results(DATA / "results" / file).cases if case.name == test)


def test_a_stored_shard_is_named_after_its_case_and_leaves_a_gap(tmp_path):
    output = "Script(shard):\n--\n--\n[ RUN      ] A.b\n--\nexit: -11\n--\nshard JSON output does not exist: x"
    tests = [{"name": "U :: ./ATests/1/2", "code": "FAIL", "output": output}]
    (tmp_path / "lit.json").write_text(json.dumps({"tests": tests}))
    results = read_results(tmp_path / "lit.json")
    assert [(case.name, case.outcome) for case in results.cases] == [("U :: ./ATests/A/b", "crashed")]
    assert results.contradictions == ["lacks the cases that shared a shard with U :: ./ATests/A/b"]


@pytest.mark.parametrize("below_root", [False, True])
def test_bad_casts_without_a_stack_stay_apart_unless_they_flood(locator, below_root):
    (locator.root / "include/llvm/Support").mkdir(parents=True)
    (locator.root / "include/llvm/Support/Casting.h").write_text("line\n" * 600)
    output = BAD_CAST.format(locator.root if below_root else "/opt/llvm")
    failures = [read_failures(f"t{number}", "crashed", output, locator)[0] for number in range(60)]
    assert len({site_key(failure) for failure in merged(failures[:3])}) == 3
    assert [len(failure.tests) for failure in merged(failures)] == [60]


def test_an_expected_failure_that_is_an_assertion_gets_a_note(locator):
    note = hidden_assertion("s :: a", "p: a.c:3: f: Assertion `n' failed.", locator)
    assert note == "The XFAIL of s :: a hides an assertion at a.c:3. Assertion `n' fails."
    assert hidden_assertion("s :: a", "Exit Code: 1", locator) is None


@pytest.mark.parametrize(
    ("inner", "call", "output", "aborted", "is_skipped"),
    [
        ("stop", "MY_ASSERT(n > 0);", "", True, True),
        ("stop", "NEED(n > 0);", "broken in a.c, line 2", True, True),
        ("ns::fatal_error(char const*)", 'fatal_error("no");', "", True, True),
        ("compute", "MY_ASSERT(compute(n));", "", True, False),
        ("Grid<int>::operator[](int)", "CHECK(grid[9]);", "", True, False),
        ("compute", "compute(n);", "", True, False),
        ("test_abort", "test_abort();", "", True, False),
        ("assert_sorted", "assert_sorted(0);", "", False, False),
    ],
)
def test_the_site_lies_past_an_assert_handler(locator, inner, call, output, aborted, is_skipped):
    (file := locator.root / "a.c").write_text(f"abort();\n{call}\nrun();\n")
    frames = [Frame(inner, str(file), 1), Frame("run", str(file), 2), Frame("main", str(file), 3)]
    assert site_in(Stack(frames, aborted), output, locator).location.line == (2 if is_skipped else 1)


def test_the_site_lies_past_mlirs_casts_in_llvms_own_tree(locator):
    calls = {
        "llvm/include/llvm/Support/Casting.h": "decltype(auto) llvm::cast<mlir::IntegerType, mlir::Type>(mlir::Type&)",
        "mlir/include/mlir/IR/Types.h": "mlir::IntegerType mlir::Type::cast<mlir::IntegerType>() const",
        "mlir/lib/Fold.cpp": "fold(mlir::Type)",
    }
    for name in calls:
        (locator.root / name).parent.mkdir(parents=True)
        (locator.root / name).write_text("line\n")
    stack = Stack([Frame(call, str(locator.root / name), 1) for name, call in calls.items()], aborted=True)
    assert site_in(stack, "", locator).location.file == "mlir/lib/Fold.cpp"


@pytest.mark.parametrize(
    ("pattern", "names"),
    [(r"^U :: \./a$", ["U :: ./a"]), (r"^(a|b\|c)$", ["a", "b|c"]), ("^a.$", None), ("a", None), ("^a|b$", None)],
)
def test_literal_names(pattern, names):
    assert literal_names(pattern) == names
