import pytest

from orchestrator.audits.compile_parity import CompileOutcome
from orchestrator.building.builder import Built, Configured
from orchestrator.pipeline.cell_results import Audited, Pieces, Remarks, build_result
from orchestrator.results.model import Failure, Gap
from orchestrator.testing import tally

AUDITED = Audited(optimization="-O2", files=1, asserts_live=0, flags=["-O2"], remarks=Remarks())
BROKEN = Failure(kind="compile", in_build=True)
KILLED = Gap(check="build", reason="the compiler was killed")


def result(**pieces):
    return build_result(Pieces("Debug", {}, **pieces))


@pytest.mark.parametrize(
    ("pieces", "status"),
    [
        ({}, "missing"),
        ({"configured": Configured(gaps=[KILLED])}, "missing"),
        ({"built": Built(gaps=[KILLED]), "audited": AUDITED}, "missing"),
        ({"tested": tally.Tested(problems=["the runner was killed"]), "audited": AUDITED}, "missing"),
        ({"configured": Configured(failures=[Failure(kind="configure")])}, "configure-failed"),
        ({"built": Built(failures=[BROKEN]), "audited": AUDITED}, "build-failed"),
        ({"parity": CompileOutcome(failures=[BROKEN]), "audited": AUDITED}, "build-failed"),
        ({"tested": tally.Tested(failures=[BROKEN])}, "build-failed"),
        ({"tested": tally.Tested(tests={"a": "passed", "b": "not-run"})}, "failed"),
        ({"tested": tally.Tested(tests={"a": "passed", "b": "flaky"})}, "passed"),
        ({"audited": AUDITED}, "passed"),
    ],
)
def test_the_status_follows_from_the_pieces(pieces, status):
    assert result(**pieces).status == status


def test_a_build_failure_is_listed_once_with_the_tests_that_it_blocks():
    blocking = Failure(kind="compile", in_build=True, tests=["a"])
    assert result(built=Built(failures=[BROKEN]), tested=tally.Tested(failures=[blocking])).failures == [blocking]


def test_a_name_that_is_not_utf8_is_kept():
    assert result(tested=tally.Tested(tests={"caf\udce9": "passed"})).tests == {"caf\udce9": "passed"}
