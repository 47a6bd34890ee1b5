"""Finds a project's lit suites, the targets that they need, and a lit that fits the project's LLVM."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator import process
from orchestrator.building.environment import find_program
from orchestrator.init.custom_targets import LIT, Command
from orchestrator.init.proposal import Entry
from orchestrator.init.trials import Trial
from orchestrator.sources.files import read_text
from orchestrator.text import clipped, count
from orchestrator.toolchain.breakdowns import require_end

# The options that decide what a suite's configuration sees. The runner sets the others itself.
_KEPT_OPTIONS = ("--param", "-D", "--path", "--config-prefix")
# What no build mends, unless it is about something that the build makes.
_LASTING_ERROR = re.compile(
    r"^(?:Syntax|Indentation|Name|Attribute|Type|Value|Import|ModuleNotFound)Error\b.*|(?:Did|Could) ?not find .*",
    re.MULTILINE,
)
_NO_TESTS = "did not discover any tests"


@dataclass
class _Suite:
    """A lit suite, as the project's own target runs it if there is one."""

    folders: list[Path]
    options: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    program: str | None = None
    target: str | None = None


@dataclass(frozen=True)
class _Listing:
    """What came of asking one lit for a suite's tests."""

    remark: str
    can_run: bool


def _read_command(target: str, command: Command) -> _Suite:
    position = command.position_of(LIT) or 0
    before, after = command.words[:position], iter(command.words[position + 1 :])
    env = dict(word.split("=", 1) for word in before if re.match(r"\w+=", word))
    suite = _Suite([], env=env, program=command.words[position], target=target)
    for word in after:
        if word in _KEPT_OPTIONS:
            suite.options += [word, next(after, "")]
        elif word.startswith(_KEPT_OPTIONS):
            suite.options.append(word)
        elif (command.folder / word).is_dir():
            suite.folders.append(Path(os.path.normpath(command.folder / word)))
    return suite


def _outermost(folders: list[Path]) -> list[Path]:
    return [folder for folder in folders if not any(parent in folders for parent in folder.parents)]


def _suites(trial: Trial) -> Iterator[_Suite]:
    """Yields a suite for each folder with a generated configuration or, if there is none, for what targets run."""
    of_targets = [_read_command(name, command) for name, command in trial.custom_targets.running_lit.items()]
    # The narrowest first, so that `check-all` comes after the suites that it gathers.
    of_targets.sort(key=lambda suite: (len(suite.folders), suite.target))
    named = list(dict.fromkeys(folder for suite in of_targets for folder in suite.folders))
    for folder in _outermost(trial.lit_folders or named):
        among_sources = folder
        if folder.is_relative_to(trial.workspace.build):
            among_sources = trial.project.source / folder.relative_to(trial.workspace.build)
        exact = (suite for suite in of_targets if {folder, among_sources}.intersection(suite.folders))
        partial = (suite for suite in of_targets if any(folder in each.parents for each in suite.folders))
        own = next(exact, None) or next(partial, None) or _Suite([])
        yield _Suite([folder], own.options, own.env, own.program, own.target)


def _needs(trial: Trial, suite: _Suite) -> list[str]:
    targets = trial.custom_targets
    groups = sorted(target.name for target in trial.tree.targets if target.name.endswith("test-depends"))
    if not suite.target:
        return groups
    needed = set(targets.dependencies(suite.target)) - targets.running_lit.keys()
    # LLVM's own suites need a hundred programs, and have a target that stands for them.
    group = next((name for name in groups if needed and set(targets.dependencies(name)) == needed), None)
    return [group] if group else [*sorted(needed), *targets.generated_inputs(suite.target)]


def _lits_of_llvm(trial: Trial) -> Iterator[str]:
    """Yields the places where the LLVM that the project has found may keep its own lit."""
    for config in trial.tree.inputs:
        if config.name == "LLVMConfig.cmake":
            prefix = config.resolve().parent.parent.parent.parent
            yield from (str(prefix / name) for name in ("bin/llvm-lit", "build/utils/lit/lit.py", "bin/lit"))
            if major := re.search(r"set\(LLVM_VERSION_MAJOR (\d+)", read_text(config)):
                yield from (f"lit-{major[1]}", f"llvm-lit-{major[1]}")


def _programs(trial: Trial, suite: _Suite) -> dict[str, str]:
    """Returns the path of each lit that exists, by the name that the matrix gives it, the best fit first."""
    env = trial.workspace.env
    chosen = [suite.program, trial.tree.variables.get("LLVM_EXTERNAL_LIT")]
    # One that the project merely found on PATH may be far newer than its LLVM.
    chosen = [name for name in chosen if name and find_program(name, env) != find_program("lit", env)]
    names = [*chosen, str(trial.workspace.build / "bin/llvm-lit"), *_lits_of_llvm(trial), "lit", "llvm-lit"]
    found = {os.path.normpath(name): find_program(name, env) for name in names if name}
    return {trial.portable(name): path for name, path in found.items() if path}


def _is_about_the_build(trial: Trial, output: str) -> bool:
    """Returns whether lit's complaint names something that the build has yet to make."""
    if str(trial.workspace.build) in "".join(_LASTING_ERROR.findall(output)):
        return True
    messages = re.sub(r"(?m)^ .*", "", output)  # a traceback's lines are indented
    without_files = re.sub(r"/[^\s'\":,]+", lambda path: "" if Path(path[0]).exists() else path[0], messages)
    made = {Path(artifact).name.partition(".")[0] for target in trial.tree.targets for artifact in target.artifacts}
    return not made.isdisjoint(re.findall(r"[\w+-]+", without_files))


def _list(trial: Trial, suite: _Suite, program: str, has_needs: bool) -> _Listing:
    workspace = trial.workspace
    argv = [program, "--show-tests", *suite.options, *map(str, suite.folders)]
    step = require_end(program, process.capture(argv, cwd=workspace.scratch, env=workspace.env | suite.env))
    if step.ok and (number := step.out.count(" :: ")):
        return _Listing(f"lit lists {count(number, 'test')}.", can_run=True)
    output = step.out + step.err
    lasting = _LASTING_ERROR.findall(output)
    last_line = (lasting or output.strip().splitlines() or [f"it ends with status {step.exit_code}"])[-1]
    said = clipped(trial.portable(last_line.rpartition("fatal: ")[2]), 300)
    if _NO_TESTS in output and not has_needs:
        return _Listing("lit finds no test in this suite.", can_run=False)
    builds_nothing = not has_needs and not trial.tree.targets
    if builds_nothing or (lasting and not _is_about_the_build(trial, output)):
        return _Listing(f"{Path(program).name} cannot load this suite: {said}", can_run=False)
    return _Listing(f"A lit suite. Before a build, lit cannot list its tests: {said}", can_run=True)


def _entry(trial: Trial, suite: _Suite) -> Entry:
    needs = _needs(trial, suite)

    def value(program: str) -> dict[str, object]:
        keys = {
            "runner": "lit",
            "program": None if program == "lit" else program,
            "args": [trial.portable(word) for word in [*suite.options, *map(str, suite.folders)]],
            "env": {name: trial.portable(text) for name, text in suite.env.items()},
            "targets": needs,
        }
        return {key: given for key, given in keys.items() if given}

    refusals = []
    for name, path in _programs(trial, suite).items():
        listing = _list(trial, suite, path, bool(needs))
        if listing.can_run:
            return Entry(value(name), listing.remark)
        refusals.append(Entry(value(name), listing.remark, verified=False))
    return refusals[0] if refusals else Entry(value("lit"), "A lit suite. Install lit to run it.", verified=False)


def lit_suites(trial: Trial) -> list[Entry]:
    return [_entry(trial, suite) for suite in _suites(trial)]
