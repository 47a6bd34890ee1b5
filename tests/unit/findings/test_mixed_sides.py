import pytest

from orchestrator.findings.drafts import Draft, Mix
from orchestrator.findings.mixed_sides import point_to_prebuilt_types


def mix(side, library="release.a"):
    return Mix("It may.", library, frozenset([side]), frozenset(["elsewhere"]))


@pytest.mark.parametrize(
    ("kind", "affected", "points"),
    [
        ("assertion", {"Asserts": ["t"]}, True),
        ("test", {"Release": ["t"]}, True),
        ("output", {"Asserts": ["t"]}, True),
        ("fails-everywhere", {"Release": ["t"], "OtherLibrary": ["t"]}, True),
        ("fails-everywhere", {"Release": ["t"], "Asserts": ["t"]}, False),
        ("assertion", {"Asserts": ["t"], "Matched": ["t"]}, False),
        ("assertion", {"Asserts": ["elsewhere"]}, False),
        ("compile", {"Asserts": ["t"]}, False),
    ],
)
def test_a_failure_points_to_a_type_only_if_each_failing_cell_may_mix_the_sides(kind, affected, points):
    mixes = {"Release": mix("off"), "Asserts": mix("on"), "OtherLibrary": mix("on", "other.a")}
    note = Draft("layout", ("prebuilt", "T"), "T", {}, [], mixes=mixes)
    failure = Draft(kind, (), "fails", affected, [])
    point_to_prebuilt_types([note, failure])
    assert failure.details == (["A prebuilt library could explain it: It may."] if points else [])
