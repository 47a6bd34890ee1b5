"""A seeded sample of the fault injection that `nox -s benchmarks -- faults` runs in full."""

import random

import pytest

from benchmarks import faults

SAMPLE_SIZES = {"audits": 2, "check": 4, "tests": 2}


@pytest.mark.parametrize("name", SAMPLE_SIZES)
def test_a_spoiled_process_hides_no_fault_and_leaves_no_trace(tmp_path, name):
    scenario = next(scenario for scenario in faults.SCENARIOS if scenario.name == name)
    subject = faults.Subject(scenario, tmp_path)
    sample = random.Random(name).sample(subject.injections(), SAMPLE_SIZES[name])
    complaints = faults.complaints(subject, sample, workers=2)
    assert not complaints, "\n".join(complaints)
