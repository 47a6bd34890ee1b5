"""What the matrix asks of a cell."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.digests import digest
from orchestrator.findings.completion import cause_of
from orchestrator.matrix.config import Spec, Suite
from orchestrator.results.report import Scope

_ALL_HEADERS = "(all headers)"


def scope_of(spec: Spec, suites: Sequence[Suite], build: str) -> Scope:
    headers = [_ALL_HEADERS] if spec.audits.public_headers is None else spec.audits.public_headers
    audits = {"layout": headers, "abi-guard": headers, "consumer": [*headers, *filter(None, [spec.audits.consumer])]}
    if spec.audits.reach == "on":
        audits["unreached-assert"] = []
    for macro in spec.audits.macros:
        probed = audits.setdefault(cause_of("macro-policy", (macro.name,)), [])
        probed += [macro.header, *macro.switches]
        probed += [digest(backend.model_dump(exclude_defaults=True), 8) for backend in macro.backends]
    return Scope(
        build=build,
        suites=[digest(suite.model_dump(exclude_defaults=True, exclude={"when", "jobs"}), 8) for suite in suites],
        audits=audits,
        off=[kind for kind, severity in spec.severity.items() if severity == "off"],
    )
