"""Injects every fault into every process of each scenario. The tests inject a sample."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import ENV
from tests.support.faults import SCENARIOS, Subject, complaints


def main() -> None:
    injected, failures = 0, []
    for scenario in SCENARIOS:
        with tempfile.TemporaryDirectory() as folder:
            subject = Subject(scenario, Path(folder).resolve(), ENV)
            injections = subject.injections()
            found = complaints(subject, injections, os.cpu_count() or 1)
        print(f"{scenario.name}: {len(injections)} faults in {len(subject.reference.started)} processes", flush=True)
        injected += len(injections)
        failures += found
    print(*failures, f"{injected} faults were injected, and {len(failures)} were mishandled.", sep="\n")
    if failures:
        sys.exit(1)
