"""Finds a configured project's test suites: ctest, lit, pytest, or else a `check` target."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from orchestrator import process
from orchestrator.building.environment import find_program
from orchestrator.init.custom_targets import LIT, Command
from orchestrator.init.lit import lit_suites
from orchestrator.init.proposal import Entry
from orchestrator.init.trials import Trial, Trials
from orchestrator.matrix.cells import Cell
from orchestrator.sources.files import read_text
from orchestrator.testing.runners.ctest.declarations import declared_tests
from orchestrator.text import count, some

_PYTHON_TEST = re.compile(r"test_\w*\.py|\w*_test\.py")
_IMPORT = re.compile(r"^(?:from|import) +(\w+)", re.MULTILINE)
_PRINT_MISSING = "import importlib.util as u, sys; print(*(name for name in sys.argv[1:] if not u.find_spec(name)))"
_OTHER_RUNNER = re.compile(rf"ctest|{LIT.pattern}")
_NO_TEST = re.compile(r"(run-|git-)?(clang-format|clang-tidy|cppcheck|cpplint|astyle|uncrustify|codespell).*")


def _ctest_runs(trial: Trial, pattern: str) -> bool:
    commands = (test.command for folder in trial.tests for test in declared_tests(folder))
    return any(re.fullmatch(pattern, word.rpartition("/")[2]) for command in commands for word in command)


def _ctest(trial: Trial) -> Iterator[Entry]:
    if trial.registers_tests_later and not trial.tests:
        yield Entry({"runner": "ctest"}, "The build registers the tests.")
    for folder, number in trial.tests.items():
        suite = {"runner": "ctest"} | ({} if folder == trial.workspace.build else {"cwd": trial.portable(str(folder))})
        if reason := trial.why_tests_cannot_start:
            yield Entry(suite, f"The tests are left off, as {reason}.", verified=False)
            continue
        more = f" ctest also runs {trial.tests_of_dependencies} of dependencies." if trial.tests_of_dependencies else ""
        yield Entry(suite, f"CMake registers {count(number, 'test')}.{more}")


def _python(trial: Trial) -> str:
    """Returns the Python that the modules are built for: by name if PATH has it, to keep the matrix portable."""
    cache = trial.tree.variables
    found = (value for name, value in cache.items() if re.fullmatch(r"_?python3?_executable", name, re.IGNORECASE))
    path = next((value for value in found if Path(value).is_file()), None)
    on_path = find_program("python3", trial.workspace.env)
    return "python3" if not path or (on_path and Path(on_path).parent == Path(path).parent) else path


def _python_tests(trial: Trial) -> dict[Path, set[str]]:
    """Returns each file with Python tests, and the modules that it imports."""
    texts = {path: read_text(path) for path in trial.sources if _PYTHON_TEST.fullmatch(path.name)}
    return {path: set(_IMPORT.findall(text)) for path, text in texts.items() if re.search(r"(?m)^\s*def test", text)}


def _built_modules(trial: Trial) -> dict[str, Path]:
    """Returns the folder of each library, by the name under which Python would import it."""
    libraries = (target for target in trial.tree.targets if target.kind in ("MODULE_LIBRARY", "SHARED_LIBRARY"))
    paths = (trial.workspace.build / target.artifacts[0] for target in libraries)
    return {path.name.partition(".")[0]: path.parent for path in paths}


def _if_importable(trial: Trial, suite: dict[str, object], needed: Sequence[str]) -> Entry:
    workspace = trial.workspace
    python = find_program(_python(trial), workspace.env) or "python3"
    step = process.capture([python, "-c", _PRINT_MISSING, *needed], cwd=workspace.scratch, env=workspace.env)
    if not (step.ok and step.out.endswith("\n")):
        return Entry(suite, "Python tests. Python could not say whether it has what they import.", verified=False)
    if missing := step.out.split():
        return Entry(suite, f"Python tests, which need {some(missing, 8)}.", verified=False)
    return Entry(suite, "Python tests that import a module of this build.")


def _pytest(trial: Trial) -> Iterator[Entry]:
    imports = _python_tests(trial)
    if not imports or _ctest_runs(trial, r"py\.?test(-?3)?|unittest|test_\w*\.py|\w*_test\.py"):
        return
    modules = _built_modules(trial)
    users = [path for path in imports if imports[path] & modules.keys()]
    folder = Path(os.path.commonpath([path.parent for path in users or imports]))
    imported = {name for path in imports if path.is_relative_to(folder) for name in imports[path]}
    suite: dict[str, object] = {"runner": "pytest", "program": _python(trial), "args": [trial.portable(str(folder))]}
    if not users:
        yield Entry(suite, "Python tests. Tell them in `env` where the cell's build is.", verified=False)
        return
    search_path = {trial.portable(str(modules[name])) for name in imported & modules.keys()}
    suite["env"] = {"PYTHONPATH": ":".join(sorted(search_path))}
    beside = {path.stem for path in trial.sources if path.is_relative_to(folder)}
    needed = {"pytest", *imported} - modules.keys() - beside - sys.stdlib_module_names
    yield _if_importable(trial, suite, sorted(needed))


def _check_target(trial: Trial, name: str) -> Entry:
    targets = trial.custom_targets
    parts = targets.with_parts(name)
    commands = [command for part in parts for command in targets.commands(part)]
    cmake = trial.project.spec.cmake_program or "cmake"
    suite: dict[str, object] = {
        "runner": "command",
        "name": name,
        "args": [cmake, "--build", "{build}", "--target", name],
    }
    # Built beforehand, so that a compile error is reported as one.
    if needs := sorted({needed for part in parts for needed in targets.dependencies(part)} - parts):
        suite["targets"] = needs
    if any(command.position_of(_OTHER_RUNNER) is not None for command in commands):
        return Entry(suite, f"The target `{name}` runs ctest or lit, which has no test to run.", verified=False)
    if all(command.position_of(_NO_TEST) is not None or _only_prints(command) for command in commands):
        return Entry(suite, f"The target `{name}` runs nothing that looks like a test.", verified=False)
    return Entry(suite, f"The target `{name}` runs the tests. They count as one.")


def _only_prints(command: Command) -> bool:
    return command.words[0] in ("echo", "true", ":") or command.words[1:3] in (["-E", "echo"], ["-E", "true"])


def _check_targets(trial: Trial) -> list[Entry]:
    """Returns the first check target that runs tests, as others are mostly aliases. Otherwise all, as comments."""
    entries = [_check_target(trial, name) for name in trial.custom_targets.named_like_check]
    return [entry for entry in entries if entry.verified][:1] or entries


def _ctest_by_build_type(trials: Trials, cells: Sequence[Cell]) -> Iterator[Entry]:
    """Yields ctest suites for just the build types that have tests. One that is due without any leaves no verdict."""
    if trials.is_large and trials.adopted.lit_folders and not trials.adopted.tests:
        yield from _ctest(trials.adopted)
        return
    # Presets may differ in anything, and the built-in types hardly in more than the two ends do.
    sample = list(map(trials.of_cell, cells if cells[0].from_preset else (cells[0], cells[-1])))
    if any(trial.error for trial in sample) or len({trial.can_test for trial in sample}) == 1:
        yield from _ctest(trials.adopted)
        return
    having = [trial for trial in map(trials.of_cell, cells) if trial.can_test]
    when = {"build_type": [trial.workspace.cell.id for trial in having]}
    for entry in _ctest(having[0]):
        yield Entry(entry.value | {"when": when}, f"{entry.remark} The other build types have none that can run.")


def find_suites(trials: Trials, cells: Sequence[Cell]) -> list[Entry]:
    """Lists the project's test suites. `cells` has one for each build type, from Release to Debug."""
    trial = trials.adopted
    if trial.why_tests_cannot_start:
        return list(_ctest_by_build_type(trials, cells))
    lit = [] if _ctest_runs(trial, LIT.pattern) else lit_suites(trial)
    found = [*_ctest_by_build_type(trials, cells), *lit, *_pytest(trial)]
    return found if any(suite.verified for suite in found) else [*found, *_check_targets(trial)]
