import importlib
from typing import get_args

import pytest
from sample_reports import cell, finding, report

from orchestrator.findings.completion import worst_first
from orchestrator.history import trend
from orchestrator.kinds import KINDS, TEST_SYMPTOMS
from orchestrator.reports import FORMATS
from orchestrator.results.model import FailureKind


@pytest.mark.parametrize("name", KINDS)
def test_the_kinds_from_audits_name_a_module(name):
    kind = KINDS[KINDS[name].comes_with or name]
    assert kind.audit or kind.origin != "audit"
    if kind.audit:
        assert importlib.import_module(f"orchestrator.audits.{kind.audit}").judge


def test_a_failure_comes_from_the_build_or_is_a_symptom_of_a_test():
    from_builds = [name for name, kind in KINDS.items() if kind.origin == "build"]
    assert sorted([*from_builds, *TEST_SYMPTOMS]) == sorted(get_args(FailureKind))


def test_a_kind_from_another_release_is_sorted_shown_and_followed():
    foreign, own = finding("1", {"A": []}, kind="from-the-future"), finding("2", {"A": []}, kind="absent")
    assert worst_first([foreign, own]) == [own, foreign]
    stored = report([cell("A")], [foreign])
    assert [name for name, render in FORMATS.items() if "from-the-future" not in render(stored)] == []
    assert [each.id for each in trend.mark(report([cell("A")], []), [stored]).fixed] == ["1"]
    assert [each.id for each in trend.mark(report([cell("A")], [], command="diff"), [stored]).unverified] == ["1"]
