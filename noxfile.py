"""`nox` runs the example in matrix.yaml. The development sessions run by name, as in `nox -s tests`."""

import sys

import nox

from orchestrator.sessions import register

register("matrix.yaml")

development = nox.session(venv_backend="none", default=False)


@development
def tests(session: nox.Session) -> None:
    """Run the test suite. Needs the `test` extra."""
    # As pip does when it installs. With PYTHONDONTWRITEBYTECODE, each start would otherwise compile the package.
    session.run(sys.executable, "-m", "compileall", "-q", "orchestrator")
    session.run(sys.executable, "-m", "pytest", "-n", "auto", *session.posargs)


@development
def lint(session: nox.Session) -> None:
    """Check style, the direction of imports and generated files. Needs the `lint` extra."""
    session.run(sys.executable, "-m", "ruff", "check", ".")
    session.run(sys.executable, "-m", "ruff", "format", "--check", ".")
    session.run(sys.executable, "-c", "from importlinter.cli import lint_imports_command as main; main()")
    session.run(sys.executable, "-m", "orchestrator", "workflows", "--check")


@development
def types(session: nox.Session) -> None:
    """Check types, strictly. Needs the `lint` extra."""
    session.run(sys.executable, "-m", "mypy")


@development
def docs(session: nox.Session) -> None:
    """Write docs/matrix.md again from the model."""
    session.run(sys.executable, "docs/reference.py")


@development
def benchmarks(session: nox.Session) -> None:
    """Measure what docs/performance.md reports. Name some after `--` to run only those."""
    session.run(sys.executable, "-m", "benchmarks", *session.posargs)
