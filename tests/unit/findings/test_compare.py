import datetime

import pytest
from sample_results import at, cell

from orchestrator.findings.compare import compare
from orchestrator.findings.drafts import Judgement
from orchestrator.findings.reproduce import Invocation
from orchestrator.matrix.config import Spec
from orchestrator.results.model import Failure, Gap

TODAY = datetime.date(2027, 1, 1)


def judge(*cells, baseline=None, **spec):
    return compare(cells, Judgement(), Spec(**spec), Invocation(), TODAY, baseline)


def brief(report):
    return [(finding.kind, finding.tests, finding.failing) for finding in report.findings]


def test_tests_that_stop_at_one_site_are_one_finding():
    report = judge(cell("Release", a="passed", b="passed", c="passed"), cell("Debug", a=at(1), b=at(1), c=at(2)))
    assert brief(report) == [("assertion", ["a", "b"], ["Debug"]), ("assertion", ["c"], ["Debug"])]
    assert report.findings[0].reproduce == "buildparity run --cell Debug --tests '^(a|b)$'"


def test_a_symptom_without_a_site_joins_the_tests_site():
    report = judge(cell("Release", a="crashed"), cell("RelWithDebInfo", a=at(4, "test")), cell("Debug", a="passed"))
    assert brief(report) == [("test", ["a"], ["Release", "RelWithDebInfo"])]
    assert report.findings[0].when == [{"asserts": "off"}]


def test_one_test_at_two_sites_is_two_findings():
    report = judge(cell("Release", a="passed"), cell("Debug", a=at(9)), cell("MinSizeRel", a=at(15, "sanitizer")))
    assert brief(report) == [("sanitizer", ["a"], ["MinSizeRel"]), ("assertion", ["a"], ["Debug"])]
    assert [finding.passing for finding in report.findings] == [["Release"], ["Release"]]


def test_failures_without_a_site_group_by_outcome_and_cells():
    report = judge(
        cell("Release", a="failed", b="failed", c="timeout", d="crashed"),
        cell("Debug", a="passed", b="passed", c="passed", d="passed"),
    )
    assert sorted(finding.tests for finding in report.findings) == [["a", "b"], ["c"], ["d"]]
    assert len({finding.id for finding in report.findings}) == 3


def test_failing_everywhere_is_no_difference_and_needs_two_cells():
    report = judge(cell("Release", a=at(3, "test")), cell("Debug", a=at(1)))
    assert brief(report) == [("fails-everywhere", ["a"], ["Release", "Debug"])]
    assert report.findings[0].when == []
    assert brief(judge(cell("Debug", a=at(1)))) == [("assertion", ["a"], ["Debug"])]


def test_a_flaky_test_is_not_blamed_on_a_setting_unless_it_fails_steadily_elsewhere():
    report = judge(cell("Release", a="flaky"), cell("Debug", a="passed"))
    assert (brief(report), report.findings[0].when, report.verdict) == ([("flaky", ["a"], ["Release"])], [], "pass")
    assert brief(judge(cell("Release", a="flaky"), cell("Debug", a="failed"))) == [("test", ["a"], ["Debug"])]


def test_absent_tests_are_a_note_that_can_be_turned_off():
    cells = cell("Release", a="passed", b="skipped", d="skipped"), cell("Debug", a="passed", b="passed", c="passed")
    assert (brief(judge(*cells)), judge(*cells).verdict) == ([("absent", ["b", "c"], ["Release"])], "pass")
    assert judge(*cells, severity={"absent": "off"}).findings == []
    assert judge(*cells, severity={"absent": "error"}).verdict == "fail"


def test_a_link_that_was_never_tried_does_not_pass():
    error = Failure(kind="link", in_build=True, symbol="f", outputs=["prog"])
    report = judge(cell("Debug", {"failures": [error]}), cell("Release"), cell("RelWithAsserts", {"blocked": ["prog"]}))
    assert report.findings[0].passing == ["Release"]


def test_ids_outlive_moved_lines_and_changing_tests():
    def ids(line, *tests):
        passing = cell("Release", **dict.fromkeys([*tests, f"x{line}"], "passed"))
        failing = cell("Debug", **dict.fromkeys(tests, at(line, anchor="same")), **{f"x{line}": "failed"})
        return [finding.id for finding in judge(passing, failing).findings]

    assert ids(1, "a") == ids(7, "b", "c")


FAILING = cell("Release", a="passed", b="passed"), cell("Debug", a=at(1), b=at(1)), cell("None", a=at(1), b="passed")


@pytest.mark.parametrize(
    ("entries", "verdict"),
    [
        ([{"test": "a"}], "fail"),
        ([{"test": "a"}, {"test": "b"}], "pass"),
        ([{"test": "*", "when": {"build_type": "Debug"}}], "fail"),
        ([{"test": "*", "when": {"asserts": "on"}}], "pass"),
        ([{"file": "*.c", "kind": "assertion"}], "pass"),
        ([{"file": "*.c", "kind": "compile"}], "fail"),
        ([{"file": "a.c", "until": "2027-01-01"}], "pass"),
        ([{"file": "a.c", "until": "2026-12-31"}], "fail"),
    ],
)
def test_known_entries_must_cover_every_pair(entries, verdict):
    assert judge(*FAILING, known=[entry | {"reason": "r"} for entry in entries]).verdict == verdict


def test_idle_and_expired_entries_are_reported():
    known = [{"test": "gone", "reason": "one"}, {"test": "a", "reason": "two", "until": "2020-01-01"}]
    assert [note.split("' ")[1][:7] for note in judge(*FAILING, known=known).notes] == ["expired", "matches"]


def test_a_baseline_covers_its_pairs_at_its_site_only():
    baseline = judge(*FAILING)
    assert judge(*FAILING[:2], baseline=baseline).verdict == "pass"
    assert judge(*FAILING[1:], baseline=baseline).verdict == "pass"
    assert judge(*FAILING[:2], cell("None", a=at(1), b=at(1)), baseline=baseline).verdict == "fail"
    assert judge(FAILING[0], cell("Debug", a=at(2), b="passed"), baseline=baseline).verdict == "fail"


@pytest.mark.parametrize(
    "other",
    [
        {"status": "missing"},
        {"suites": {"ctest": 0}},
        {"suites": {"ctest": 1, "pytest": 0}},
    ],
)
def test_no_verdict_takes_precedence(other):
    assert judge(cell("Debug", a=at(1)), cell("Release", other)).verdict == "incomplete"


def test_no_verdict_if_nothing_configured_but_a_build_finding_explains_no_tests():
    broken = {"failures": [Failure(kind="configure", in_build=True)], "status": "configure-failed"}
    assert judge(cell("Debug", broken)).verdict == "incomplete"
    assert judge(cell("Debug", broken), cell("Release", a="passed")).verdict == "fail"


def test_comparing_changes_none_of_the_results():
    unlisted = {"stand_ins": {"all": "ctest/"}, "gaps": [Gap(check="tests", reason="cut short")]}
    results = [cell("Debug", unlisted, all=at(1)), cell("Release", {"groups": {"ctest/p/": ["a"]}}, a="passed")]
    before = [result.model_dump() for result in results]
    report = judge(*results, known=[{"test": "a", "reason": "r"}, {"gap": "tests", "reason": "r"}])
    assert (brief(report), report.verdict) == ([("assertion", ["a"], ["Debug"])], "pass")
    assert [result.model_dump() for result in results] == before


def test_a_baseline_covers_what_it_could_not_verify():
    baseline = judge(FAILING[0])
    baseline.unverified = judge(*FAILING).findings
    assert judge(*FAILING, baseline=baseline).verdict == "pass"
