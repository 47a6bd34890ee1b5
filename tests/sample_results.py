"""Cell results for the tests of comparing and accepting."""

from orchestrator.matrix.cells import settings_of_id
from orchestrator.results.model import CellResult, Excerpt, Failure, Location


def at(line, kind="assertion", anchor=None, **more):
    excerpt = Excerpt(first_line=line, lines=["x"], anchor=anchor or f"line {line}")
    return Failure(
        kind=kind, message="n", location=Location(file="a.c", line=line), exact=True, excerpt=excerpt, **more
    )


def cell(name, more=None, **tests):
    """Each test is an outcome, or a failure that it crashes with."""
    outcomes, failures = {}, []
    for test, value in tests.items():
        outcomes[test] = value if isinstance(value, str) else "crashed"
        if value not in ("passed", "skipped", "not-built"):
            failure = Failure(kind="timeout" if value == "timeout" else "test") if isinstance(value, str) else value
            failures.append(failure.model_copy())
            failures[-1].tests = [test]
    fields = {"status": "failed" if failures else "passed", "tests": outcomes, "failures": failures}
    return CellResult(id=name, settings=settings_of_id(name), **fields | (more or {}))
