import datetime

from orchestrator.findings.compare import compare
from orchestrator.findings.drafts import Judgement
from orchestrator.findings.reproduce import Invocation
from orchestrator.matrix.config import Spec
from orchestrator.results.model import CellResult, Failure


def undefined(symbol, family="box.h", tests=()):
    return Failure(kind="link", in_build=True, symbol=symbol, family=family, outputs=["program"], tests=list(tests))


def report(baseline=None, **cells):
    results = [
        CellResult(id=name, settings={"build_type": name}, status="build-failed", failures=failures)
        for name, failures in cells.items()
    ]
    return compare(results, Judgement(), Spec(), Invocation(), datetime.date(2026, 1, 1), baseline)


def test_a_family_keeps_the_id_of_the_symbol_that_most_cells_miss():
    (alone,) = report(Debug=[undefined("open", family="")]).findings
    (merged,) = report(Debug=[undefined("close"), undefined("open")], Release=[undefined("open")]).findings
    assert merged.id == alone.id
    assert merged.parts == {"Debug": {"": ["close", "open"]}, "Release": {"": ["open"]}}


def test_symbols_that_different_cells_miss_stay_apart():
    findings = report(Debug=[undefined("close")], Release=[undefined("open")]).findings
    assert sorted(finding.failing for finding in findings) == [["Debug"], ["Release"]]


def test_a_baseline_does_not_cover_a_new_symbol_even_one_that_blocks_no_test():
    old = [undefined("close", tests=["box"])]
    baseline = report(Debug=old)
    assert report(baseline, Debug=old).verdict == "pass"
    assert report(baseline, Debug=[*old, undefined("open")]).verdict == "fail"
