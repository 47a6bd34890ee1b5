"""Compares reused and new trees over long series of random edits. The tests run short series."""

import sys
import tempfile
from pathlib import Path

from benchmarks.timing import ENV
from tests.support.edited_project import BUILD_FILES
from tests.support.edits import compare


def main() -> None:
    mismatches = []
    for builder in BUILD_FILES:
        tallies = []
        for seed in range(2):
            with tempfile.TemporaryDirectory() as scratch:
                tallies.append(compare(Path(scratch).resolve(), builder, seed, 30, ENV))
        found = [line for tally in tallies for line in tally.mismatches]
        edits, reused = sum(tally.edits for tally in tallies), sum(tally.reused for tally in tallies)
        print(
            *found,
            f"  {builder}: {edits} edits, {reused} in a reused tree, {len(found)} mismatches",
            sep="\n",
            flush=True,
        )
        mismatches += found
    if mismatches:
        sys.exit(1)
