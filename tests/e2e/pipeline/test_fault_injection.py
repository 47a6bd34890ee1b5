"""A seeded sample of the fault injection that `nox -s benchmarks -- faults` runs in full."""

import random

import pytest

from tests.support import faults

SAMPLE_SIZES = {"audits": 2, "check": 4, "tests": 2}


@pytest.mark.parametrize("name", SAMPLE_SIZES)
def test_a_spoiled_process_hides_no_fault_and_leaves_no_trace(project, name, seed):
    scenario = next(scenario for scenario in faults.SCENARIOS if scenario.name == name)
    subject = faults.Subject(scenario, project.folder, project.env)
    sample = random.Random(f"{seed} {name}").sample(subject.injections(), SAMPLE_SIZES[name])
    complaints = list(filter(None, map(subject.complaint, sample)))
    assert not complaints, "\n".join(complaints)
