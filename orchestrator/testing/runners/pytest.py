"""Runs pytest with the project's own Python, and starts it again after each crash."""

from __future__ import annotations

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator import process
from orchestrator.building.pip.installation import installed_packages
from orchestrator.diagnostics.logs import condense, shorten
from orchestrator.diagnostics.messages import has_report
from orchestrator.results.model import Outcome
from orchestrator.sources.files import read_text, size_of
from orchestrator.testing.cases import kept_output
from orchestrator.testing.hangs import Running
from orchestrator.testing.runners.base import (
    Env,
    Runner,
    SuiteRun,
    TestResult,
    how_it_ended,
    outcome_of,
    signal_of,
    unresolved_suite,
    was_killed,
)
from orchestrator.testing.transcripts import Transcript

_PLUGIN = "buildparity_pytest"
_NORMAL_EXITS = (0, 1, 5)  # passed, failed, nothing collected
_AFTERWARDS = "pytest, after its last test"
_WORST_FIRST: tuple[Outcome, ...] = ("failed", "flaky", "skipped", "passed")


def _test(name: str, outcome: Outcome, output: str) -> TestResult:
    return TestResult(name, outcome, kept_output(outcome, output), group=name.partition("::")[0])


def _placeholder(node: str, outcome: Outcome, output: str) -> TestResult:
    if node in ("", "."):
        return TestResult("pytest", outcome, output, is_placeholder=True)
    return TestResult(node, outcome, output, node.partition("::")[0], is_placeholder=True)


class _WorkersError(Exception):
    """pytest was given `-n`. The text is its value."""


@dataclass
class _Found:
    """What the starts for one plan have shown so far."""

    done: dict[str, TestResult] = field(default_factory=dict)
    """By node id. A later start leaves these out."""
    reports: dict[str, TestResult] = field(default_factory=dict)
    """Placeholders for the sanitizer reports that came outside any test."""

    def outside_tests(self, node: str, output: str) -> None:
        if has_report(output):
            result = _placeholder(node, "passed", output)
            earlier = self.reports.get(result.name)
            self.reports[result.name] = (
                replace(result, output=shorten(f"{earlier.output}\n{output}")) if earlier else result
            )


class Pytest(Runner):
    """The runner for pytest."""

    starts_interpreter = True

    def __init__(self, run: SuiteRun) -> None:
        super().__init__(run)
        program = run.program("pytest")
        self._command = [program, "-m", "pytest"] if re.match(r"python|pypy", Path(program).name) else [program]
        self._workers = 0
        """How many processes the project's own `-n` asks for, once that is known."""

    def needs(self) -> set[str]:
        return self.run.artifacts.in_words([*self.run.args, *self.run.env.values()])

    def run_all(self, env: Env, unbuilt: frozenset[str]) -> list[TestResult]:
        try:
            parts = self._in_shards(self.run.jobs if self.run.suite.jobs else self._workers or 1, env)
        except _WorkersError as asked:
            self._workers = min(int(str(asked)), self.run.jobs) if str(asked).isdigit() else self.run.jobs
            parts = self._in_shards(self._workers, env)
        # Each shard collects every file, so a placeholder may come more than once.
        by_name: dict[str, TestResult] = {}
        for result in (result for part in parts for result in part):
            if result.name not in by_name or by_name[result.name].outcome in ("passed", "skipped"):
                by_name[result.name] = result
        return list(by_name.values())

    def _in_shards(self, shards: int, env: Env) -> list[list[TestResult]]:
        asks = not (self.run.suite.jobs or self._workers)
        plans = [{"shard": shard, "shards": shards, "only": None, "asks_for_workers": asks} for shard in range(shards)]
        return self.run.workspace.pool.map(lambda plan: self._to_the_end(plan, env), plans)

    def run_alone(self, names: Sequence[str], env: Env) -> list[TestResult]:
        with self.run.workspace.pool.slots():
            return [result for name in names for result in self._one(name, env)]

    def _one(self, name: str, env: Env) -> list[TestResult]:
        plan = {"shard": 0, "shards": 1, "only": name}
        # Only its own file is collected, unless another collector leads to that.
        return self._to_the_end({**plan, "skips_files": True}, env) or self._to_the_end(plan, env)

    def standard_outputs(self, names: Sequence[str], env: Env, folder: Path) -> dict[str, Path]:
        with self.run.workspace.pool.slots():
            results = self._to_the_end({"shard": 0, "shards": 1, "only": None, "stdout": str(folder)}, env)
        passed = {result.name for result in results if result.outcome == "passed"}.intersection(names)
        files = {name: folder / hashlib.sha256(name.encode(errors="replace")).hexdigest() for name in passed}
        for file in files.values():
            file.touch()
        return files

    def _to_the_end(self, plan: Mapping[str, object], env: Env) -> list[TestResult]:
        found = _Found()
        while True:
            before = len(found.done)
            crashed = self._start({**plan, "done": list(found.done)}, env, found)
            if not crashed or len(found.done) == before or plan["only"]:
                return [*found.done.values(), *found.reports.values()]

    def _running(self, events: Path, pid: int) -> list[Running]:
        last = "".join(Transcript(events, max(0, size_of(events) - (1 << 16))).lines()) if events.exists() else ""
        names = re.findall(r'"event": "(?:start|collect)", "name": (".*"), "offset"', last)
        name = self.run.full_name(json.loads(names[-1]) if names else "pytest")
        return [Running(name, pid, self.run.timeout, is_stopped_by_us=True)]

    def _start(self, plan: dict[str, object], env: Env, found: _Found) -> bool:
        """Adds to `found`, and returns whether a crash left work to do."""
        run, log = self.run, self.run.new_log()
        events, plan_file = log.with_suffix(".events"), log.with_suffix(".plan")
        plan |= {"events": str(events), "pattern": run.pattern or "", "prefix": run.prefix}
        copies = [installed_packages(run.workspace.build), run.workspace.work] if run.workspace.originals else []
        plan["cell_folders"] = [f"{folder}/" for folder in copies]
        plan_file.write_text(json.dumps(plan), encoding="utf-8")
        # pytest's default capture of file descriptors would swallow the message of a C assertion.
        argv = [*self._command, "-p", _PLUGIN, *run.args, "--capture=sys", "--continue-on-collection-errors"]
        argv += ["-o", f"cache_dir={run.workspace.scratch / 'pytest-cache'}"]
        # A folder with the plug-in alone, so that nothing else of ours is importable. The cell's may have a colon.
        with tempfile.TemporaryDirectory() as home:
            Path(home, f"{_PLUGIN}.py").write_bytes((Path(__file__).parent / "scripts" / f"{_PLUGIN}.py").read_bytes())
            path = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), home]))
            env = {**env, "PYTHONPATH": path, "BUILDPARITY_PYTEST_PLAN": str(plan_file)}
            running = partial(self._running, events)
            step = run.start(argv, running, cwd=run.cwd(), env=env, log=log, timeout=run.timeout, heartbeat=events)
        recorded = _recorded(events)
        if recorded and recorded[-1]["event"] == "workers":
            raise _WorkersError(recorded[-1]["name"])
        if not recorded:
            last_line = run.workspace.locator.portable(condense(log).strip().rpartition("\n")[2][:200])
            gap_reason = f"pytest {how_it_ended(step)} without loading buildparity's plug-in"
            found.done[""] = unresolved_suite("pytest", f"{gap_reason}: {last_line}" if last_line else gap_reason)
            return False
        if log.stat().st_size < recorded[-1]["offset"]:
            run.add_gap("part of pytest's output was lost")
        whole = not (run.pattern or plan["done"]) and plan.get("shards") == 1
        reader = _EventReader(log, step, found)
        for event in recorded:
            reader.read(event)
        return reader.finish(whole)


def _recorded(events: Path) -> list[dict[str, Any]]:
    """The events up to the first that is cut short."""
    recorded = []
    for line in read_text(events).split("\n"):
        try:
            recorded.append(json.loads(line))
        except ValueError:
            break
    return recorded


class _EventReader:
    """Reads one start's events. Every part of the log but pytest's summary goes to a test or a placeholder."""

    def __init__(self, log: Path, step: process.Step, found: _Found) -> None:
        self._log, self._step, self._found = log, step, found
        self._done = found.done
        self._planned: list[str] | None = None
        self._collecting = ""
        self._running: str | None = None
        self._outcomes = ["passed"]
        self._text = ""
        self._summarizing = False
        self._read_until = 0

    def _take_output(self, offset: int) -> str:
        start, self._read_until = self._read_until, offset
        return condense(self._log, start, offset)

    def _read_between_tests(self, kind: str, offset: int) -> None:
        if offset > self._read_until:
            self._found.outside_tests(self._collecting, condense(self._log, self._read_until, offset))
        # Where pytest ends before it has a plan, the placeholder needs all that it printed.
        if kind != "summary" or self._planned is not None:
            self._read_until, self._summarizing = offset, kind == "summary"

    def read(self, event: dict[str, Any]) -> None:
        kind, name, offset = event["event"], event["name"], event["offset"]
        if kind in ("collect", "planned", "start", "summary") and self._running is None:
            self._read_between_tests(kind, offset)
        if kind == "collect":
            self._collecting = name
        elif kind == "uncollected":
            self._done[name] = _placeholder(name, event["outcome"], self._take_output(offset) + event["text"])
        elif kind == "planned":
            self._planned, self._collecting = event["tests"], ""
        elif kind == "start":
            self._running, self._outcomes, self._text = name, ["passed"], ""
        elif kind == "outcome":
            self._outcomes.append(event["outcome"])
            self._text += event["text"]
        elif kind == "finish":
            outcome = next(worst for worst in _WORST_FIRST if worst in self._outcomes)
            self._done[name] = _test(name, outcome, f"{self._take_output(offset)}\n{self._text}")
            self._running = None
        elif kind == "end" and self._summarizing and self._step.exit_code in _NORMAL_EXITS:
            self._read_until = offset

    def finish(self, whole: bool) -> bool:
        """Returns whether a crash left work to do. `whole` says that no test was left out."""
        # Something may also end the process with status 0, by calling exit().
        ending: Outcome = "failed" if self._step.ok else outcome_of(self._step)
        rest, killed = condense(self._log, self._read_until), was_killed(self._step)
        if self._running is not None:
            self._done[self._running] = replace(
                _test(self._running, ending, f"{self._text}\n{rest}"), killed=killed, reason=signal_of(self._step)
            )
            return any(name not in self._done for name in self._planned or [])
        if self._planned is None:
            self._done[self._collecting] = replace(_placeholder(self._collecting, ending, rest), killed=killed)
            return self._collecting not in ("", ".")
        # With a group of its own, as it stands for no test.
        afterwards = TestResult(_AFTERWARDS, ending, rest, group=_AFTERWARDS, is_placeholder=True, killed=killed)
        self._add_if_it_failed(afterwards, whole)
        reason = f"pytest {how_it_ended(self._step)} before it had run all its tests"
        for name in self._planned:
            self._done.setdefault(name, replace(_test(name, "not-run", ""), gap_reason=reason))
        return False

    def _add_if_it_failed(self, afterwards: TestResult, whole: bool) -> None:
        any_failed = any(result.outcome == "failed" for result in self._done.values())
        if self._step.exit_code not in _NORMAL_EXITS or self._step.timed_out:
            self._done[""] = afterwards
        # Part of a suite may fail a plug-in's check, such as one of coverage, that the whole passes.
        elif whole and self._step.exit_code == 1 and not any_failed:
            self._done[""] = replace(afterwards, output=condense(self._log))
        elif has_report(afterwards.output):
            self._found.reports[_AFTERWARDS] = replace(afterwards, outcome="passed")
