"""What a runner is given, and what it gives back."""

from __future__ import annotations

import itertools
import os
import re
import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from orchestrator import process
from orchestrator.building.environment import find_program
from orchestrator.building.workspace import CellWorkspace
from orchestrator.errors import NotCheckedError
from orchestrator.matrix.config import Suite
from orchestrator.process import OWNER_VARIABLE, Step
from orchestrator.results.model import Gap, Outcome
from orchestrator.results.out import Out
from orchestrator.testing import signals
from orchestrator.testing.artifacts import Artifacts
from orchestrator.testing.emulation import Emulation
from orchestrator.testing.hangs import Finder, Running, Watch
from orchestrator.testing.launches import Launch
from orchestrator.testing.transcripts import Transcript

Env = Mapping[str, str]

_FROM_SOURCE = re.compile(r"(?<!\$)\{source\}([^\s:;,*?'\"]*)")


@dataclass(frozen=True)
class TestResult:
    """One run of one test."""

    name: str
    outcome: Outcome
    output: str = ""
    group: str = ""
    """The program or file that listed it."""
    is_placeholder: bool = False
    """It stands for all tests of its group, which could not be listed. With no group, for the whole suite."""
    is_whole_suite: bool = False
    """It is the only result of a command, which may run any number of tests."""
    programs: frozenset[str] = frozenset()
    """The artifacts that it runs, as far as they are known."""
    checks_output: bool = False
    waits_for: tuple[str, ...] = ()
    """The tests that set up its fixtures."""
    killed: bool = False
    """It got SIGKILL, which comes from the machine and not from a fault in the test."""
    reason: str = ""
    """Why its runner counts it as failed, where its output may not tell."""
    is_expected_failure: bool = False
    """It passed by failing, and `output` says how."""
    gap_reason: str = ""
    """Why there is no outcome to trust. Completes "not checked, because ..."."""
    gap_remedy: str = ""
    limit: float = 0
    """Its own time limit, if it has one."""
    transcript: Transcript | None = None
    """Its whole output, in which inner tests may be found. It may be gone once the runner starts again."""
    launch: Launch | None = None
    parts: Sequence[TestResult] = ()
    """The inner tests that its runner has told apart already, each under its own short name."""
    outers: tuple[str, ...] = ()
    """For an inner test: the names of those that hold it, the outermost first."""
    is_remainder: bool = False
    """It is an outer test, and holds what its inner ones do not show."""
    is_deferred: bool = False
    """It was not started, as `--tests` does not match its name. It may still hold tests that match."""
    is_segment: bool = False
    """It is one program's share of a command's output, and no test unless it holds some."""
    may_stop_early: bool = False
    """It runs several things in turn, so its failure may keep the later ones from running."""
    fails_beside_parts: bool = False
    lone_programs: frozenset[str] = frozenset()
    """The programs that it was seen to run, and to judge by their exit status alone."""


def unresolved_suite(name: str, gap_reason: str) -> TestResult:
    """The placeholder for a suite whose runner gave no answer."""
    return TestResult(name, "not-run", is_placeholder=True, gap_reason=gap_reason)


def never_started(result: TestResult, obstacle: NotCheckedError) -> TestResult:
    """The result of a test whose program this machine cannot start. What its runner made of that is no outcome."""
    return replace(result, outcome="not-run", output="", gap_reason=str(obstacle), gap_remedy=obstacle.remedy)


def was_killed(step: Step) -> bool:
    return step.exit_code in (-signal.SIGKILL, 128 + signal.SIGKILL) and not step.timed_out


def how_it_ended(step: Step) -> str:
    if step.timed_out:
        return "ran out of time"
    if was_killed(step):
        return "was killed"
    return f"died of signal {-step.exit_code}" if step.exit_code < 0 else f"exited with status {step.exit_code}"


def suite_without_results(name: str, step: Step, output: str) -> TestResult:
    """The placeholder for a suite whose runner ended without results. It is a failure only if the runner says why."""
    if step.ok or was_killed(step) or not output.strip():
        return unresolved_suite(name, f"{name} {how_it_ended(step)} and gave no whole answer")
    return TestResult(name, "timeout" if step.timed_out else "failed", output, is_placeholder=True)


def signal_of(step: Step) -> str:
    """The signal of which a process died, if it did."""
    return signals.of_exit_code(step.exit_code) if step.exit_code < 0 and not step.timed_out else ""


def outcome_of(step: Step) -> Outcome:
    if step.timed_out:
        return "timeout"
    if step.exit_code < 0:
        return "crashed"
    return "failed" if step.exit_code else "passed"


@dataclass(frozen=True)
class SuiteRun:
    """One suite in one cell."""

    workspace: CellWorkspace
    suite: Suite
    label: str
    """Tells the suite from the matrix's others."""
    artifacts: Artifacts
    out: Out
    watch: Watch
    emulation: Emulation
    pattern: str | None = None
    """The `--tests` expression."""
    gaps: list[Gap] = field(default_factory=list)
    """What the runner could not check, beside the tests that have a `gap_reason`."""
    _logs: Iterator[int] = field(default_factory=itertools.count)

    @property
    def prefix(self) -> str:
        return f"{self.suite.name}/" if self.suite.name else ""

    def full_name(self, name: str) -> str:
        return self.prefix + name if name else self.prefix[:-1]

    def add_gap(
        self, reason: str, remedy: str = "", tests: Sequence[str] = (), blocks: bool = True, check: str = "tests"
    ) -> None:
        remedy = remedy or "Run again. The runner's output is in the cell's logs/tests folder."
        reason = f"in the suite `{self.label}`, {reason}"
        self.gaps.append(Gap(check=check, blocks=blocks, reason=reason, remedy=remedy, tests=list(tests)))

    def as_emulated(self, result: TestResult) -> TestResult:
        """Returns a result with its emulator told apart from its program, or as a gap if the program did not start."""
        emulation = self.emulation
        if not emulation.foreign_unit or result.gap_reason or result.outcome == "skipped":
            return result
        launch = emulation.as_started(result.launch) if result.launch else None
        obstacle = emulation.obstacle(launch, self.env) if launch else None
        # ctest says the same of a missing emulator as of a missing program.
        if not launch and result.outcome == "not-built":
            obstacle = emulation.missing_emulator(result.programs, self.env)
        obstacle = obstacle or emulation.refusal_in(result.output, result.transcript)
        result = replace(result, launch=launch)
        return never_started(result, obstacle) if obstacle else result

    def wants(self, name: str) -> bool:
        return self.matches(self.full_name(name))

    def matches(self, text: str) -> bool:
        return self.pattern is None or bool(re.search(self.pattern, text))

    def mentions(self, name: str) -> bool:
        """Whether the `--tests` expression spells out the name in front of an inner test's."""
        return f"{self.full_name(name)}/".replace("\\", "") in (self.pattern or "").replace("\\", "")

    def fill(self, text: str, quote: Callable[[str], str] = str) -> str:
        workspace = self.workspace

        def in_copy(path: re.Match[str]) -> str:
            original = workspace.fill(path[0])
            return f"{{build}}{path[1]}" if workspace.as_compiled(original) != original else path[0]

        return workspace.fill(_FROM_SOURCE.sub(in_copy, text) if workspace.suites_build else text, quote)

    @cached_property
    def args(self) -> list[str]:
        return [self.fill(arg) for arg in self.workspace.cell.with_arguments(self.suite.args)]

    @cached_property
    def env(self) -> dict[str, str]:
        own = {name: self.fill(value) for name, value in self.suite.env.items()}
        return self.workspace.for_tests(self.workspace.env | own | {OWNER_VARIABLE: f"{self.workspace.folder}/tests"})

    def cwd(self, default: Path | None = None) -> Path:
        folder = self.workspace.matrix_folder
        named = folder / self.fill(self.suite.cwd) if self.suite.cwd else default or folder
        return self.workspace.in_copy(Path(os.path.normpath(named)))

    def program(self, default: str) -> str:
        name = self.workspace.program(self.fill(self.suite.program or default))
        name = self.workspace.as_compiled(name) if "/" in name else name
        return find_program(name, self.env) or name

    @property
    def timeout(self) -> float:
        return self.workspace.timeouts.test

    @property
    def jobs(self) -> int:
        return min(self.suite.jobs or self.workspace.pool.size, self.workspace.pool.size)

    def new_log(self) -> Path:
        """Files that belong to one start of the runner differ from this in their suffix."""
        folder = self.workspace.logs / "tests"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{self.label}-{next(self._logs)}.log"

    def start(
        self,
        argv: process.Argv,
        running: Finder | str,
        *,
        cwd: Path,
        env: Env,
        log: Path,
        timeout: float,
        shortest_limit: float = 0,
        pass_fds: Sequence[int] = (),
        heartbeat: Path | None = None,
    ) -> Step:
        """Runs tests under the suite's watch. `running` finds them, or is the name of the one that the command is."""

        def itself(pid: int) -> list[Running]:
            return [Running(self.full_name(str(running)), pid, timeout, is_stopped_by_us=True)]

        observer = self.watch.observer(itself if isinstance(running, str) else running, shortest_limit or self.timeout)
        limit = min(timeout, self.watch.cap)
        return process.run(
            argv, cwd=cwd, env=env, log=log, timeout=limit, pass_fds=pass_fds, heartbeat=heartbeat, observer=observer
        )

    @contextmanager
    def fixtures(self, launch: Launch, env: Env) -> Iterator[bool]:
        """Runs the fixtures of a launch around the block, and gives whether they are set up. Hold a job slot."""

        def succeeds(fixture: Launch) -> bool:
            limit = fixture.limit or self.timeout
            argv = self.emulation.completed(fixture).command
            return process.capture(argv, cwd=fixture.cwd, env=fixture.environment(env), timeout=limit).ok

        yield all(map(succeeds, launch.setup))
        for fixture in launch.cleanup:
            succeeds(fixture)


class Runner(ABC):
    """Runs one suite with one tool."""

    starts_interpreter: ClassVar[bool] = False
    """Its tests run in a program that the cell did not build, so a sanitizer's runtime must be preloaded."""
    lists_unbuilt_tests: ClassVar[bool] = False
    """It can name its tests even after a build that stopped early."""

    def __init__(self, run: SuiteRun) -> None:
        self.run = run

    @property
    def builds_what_it_runs(self) -> bool:
        """Some of its tests may run even after a build that stopped early."""
        return False

    def may_search_for_libraries(self) -> bool:
        """Whether its tests may find libraries or modules by other means than their programs' RUNPATH."""
        return self.starts_interpreter

    def start_folders(self) -> set[Path]:
        """The folders in which its tests start."""
        return {self.run.cwd()}

    def not_built(self) -> TestResult:
        """What stands for its tests after a build that stopped early."""
        return TestResult(self.run.label, "not-built", is_placeholder=True)

    @abstractmethod
    def needs(self) -> set[str]:
        """The artifacts to build first, as far as they can be known before the build."""

    @abstractmethod
    def run_all(self, env: Env, unbuilt: frozenset[str]) -> list[TestResult]:
        """Runs the wanted tests. A crash costs one test."""

    @abstractmethod
    def run_alone(self, names: Sequence[str], env: Env) -> list[TestResult]:
        """Runs tests of `run_all` again, each with no other beside it. It may give others too."""

    def passed_whole(self, results: Sequence[TestResult]) -> list[str]:
        """Of the results of `run_all`, the names of those that passed and have a standard output of their own."""
        return [result.name for result in results if result.outcome == "passed" and not result.is_placeholder]

    def launch_of(self, name: str) -> Launch | None:
        """How to start a test of `run_all` without the runner."""
        return None

    def standard_outputs(self, names: Sequence[str], env: Env, folder: Path) -> dict[str, Path]:
        """Runs tests of `run_all` again. Gives a file in the folder with the standard output of each that passes."""
        run, found = self.run, {}
        for index, name in enumerate(names):
            if not (launch := self.launch_of(name)):
                continue
            launch = run.emulation.completed(launch)
            file, limit = folder / str(index), launch.limit or run.timeout
            with run.workspace.pool.slots(), run.fixtures(launch, env) as ready:
                own = launch.environment(env)
                step = (
                    process.capture(launch.command, cwd=launch.cwd, env=own, timeout=limit, into=file)
                    if ready
                    else None
                )
            if step and (step.ok or (self.judges_output(name) and not step.timed_out)):
                found[name] = file
        return found

    def judges_output(self, name: str) -> bool:
        """Whether a test may pass with an exit status other than 0."""
        return False
