"""Files the tests that could not load a library under the link finding for the symbol which it lacks."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.findings.drafts import Draft, Part
from orchestrator.results.model import CellResult


def without_failures_to_load(results: Sequence[CellResult], drafts: Sequence[Draft]) -> list[CellResult]:
    """Lists the results without those failures. Their tests are added to the drafts."""
    links = {(part.cell, part.name): draft for draft in drafts if draft.kind == "link" for part in draft.parts}
    remaining = []
    for result in results:
        kept = result.model_copy()
        kept.failures = []
        for failure in result.failures:
            if not (draft := links.get((result.id, failure.undefined_at_load))):
                kept.failures.append(failure)
                continue
            symbols = {part.name for part in draft.parts if part.cell == result.id}
            draft.affected[result.id] = [*draft.affected[result.id], *failure.tests]
            draft.parts = [part for part in draft.parts if part.test or part.cell != result.id]
            draft.parts += [Part(result.id, symbol, test) for symbol in symbols for test in failure.tests]
            draft.outputs += failure.printed(result.id)
        remaining.append(kept)
    return remaining
