"""Runs pytest with the project's own Python, and starts it again after each crash."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from orchestrator import process
from orchestrator.diagnostics.logs import condense, shorten
from orchestrator.diagnostics.messages import has_sanitizer_report
from orchestrator.results.model import Outcome
from orchestrator.sources.files import read_text
from orchestrator.testing.cases import kept_output
from orchestrator.testing.runners.base import Env, Ran, SuiteRun, how_it_ended, lost, outcome_of, was_killed

_PLUGIN = "buildparity_pytest"
_NORMAL_EXITS = (0, 1, 5)  # passed, failed, nothing collected
_AFTERWARDS = "pytest, after its last test"
_WORST_FIRST: tuple[Outcome, ...] = ("failed", "flaky", "skipped", "passed")


def _test(name: str, outcome: Outcome, output: str) -> Ran:
    return Ran(name, outcome, kept_output(outcome, output), group=name.partition("::")[0])


def _stand_in(node: str, outcome: Outcome, output: str) -> Ran:
    whole = node in ("", ".")
    return Ran("pytest" if whole else node, outcome, output, "" if whole else node.partition("::")[0], stands_in=True)


@dataclass
class _Found:
    """What the starts for one plan have shown so far."""

    done: dict[str, Ran] = field(default_factory=dict)
    """By node id. A later start leaves these out."""
    reports: dict[str, Ran] = field(default_factory=dict)
    """Stand-ins for the sanitizer reports that came outside any test."""

    def outside_tests(self, node: str, output: str) -> None:
        if has_sanitizer_report(output):
            ran = _stand_in(node, "passed", output)
            earlier = self.reports.get(ran.name)
            self.reports[ran.name] = replace(ran, output=shorten(f"{earlier.output}\n{output}")) if earlier else ran


class Pytest:
    def __init__(self, run: SuiteRun) -> None:
        self._run = run
        program = run.program("pytest")
        self._command = [program, "-m", "pytest"] if re.match(r"python|pypy", Path(program).name) else [program]

    def needs(self) -> set[str]:
        return self._run.artifacts.in_words([*self._run.args, *self._run.env.values()])

    def run_all(self, env: Env, unbuilt: frozenset[str]) -> list[Ran]:
        shards = self._run.jobs if self._run.suite.jobs else 1
        plans = [{"shard": shard, "shards": shards, "only": None} for shard in range(shards)]
        parts = self._run.workspace.pool.map(lambda plan: self._to_the_end(plan, env), plans)
        # Each shard collects every file, so a stand-in may come more than once.
        by_name: dict[str, Ran] = {}
        for ran in (ran for part in parts for ran in part):
            if ran.name not in by_name or by_name[ran.name].outcome in ("passed", "skipped"):
                by_name[ran.name] = ran
        return list(by_name.values())

    def run_alone(self, names: Sequence[str], env: Env) -> list[Ran]:
        with self._run.workspace.pool.slots():
            return [ran for name in names for ran in self._to_the_end({"only": name}, env)]

    def _to_the_end(self, plan: Mapping[str, object], env: Env) -> list[Ran]:
        found = _Found()
        while True:
            before = len(found.done)
            crashed = self._start({**plan, "done": list(found.done)}, env, found)
            if not crashed or len(found.done) == before or plan["only"]:
                return [*found.done.values(), *found.reports.values()]

    def _start(self, plan: dict[str, object], env: Env, found: _Found) -> bool:
        """Adds to `found`, and returns whether a crash left work to do."""
        run, log = self._run, self._run.new_log()
        events, plan_file = log.with_suffix(".events"), log.with_suffix(".plan")
        plan |= {"events": str(events), "pattern": run.pattern or "", "prefix": run.prefix}
        plan_file.write_text(json.dumps(plan), encoding="utf-8")
        # pytest's default capture of file descriptors would swallow the message of a C assertion.
        argv = [*self._command, "-p", _PLUGIN, *run.args, "--capture=sys", "--continue-on-collection-errors"]
        argv += ["-o", f"cache_dir={run.workspace.scratch / 'pytest-cache'}"]
        # A folder with the plug-in alone, so that nothing else of ours is importable. The cell's may have a colon.
        with tempfile.TemporaryDirectory() as home:
            Path(home, f"{_PLUGIN}.py").write_bytes((files("orchestrator.templates") / f"{_PLUGIN}.py").read_bytes())
            path = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), home]))
            env = {**env, "PYTHONPATH": path, "BUILDPARITY_PYTEST_PLAN": str(plan_file)}
            step = process.run(argv, cwd=run.cwd(), env=env, log=log, timeout=run.timeout, heartbeat=events)
        recorded = _recorded(events)
        if not recorded:
            last_line = run.workspace.locator.portable(condense(log).strip().rpartition("\n")[2][:200])
            doubt = f"pytest {how_it_ended(step)} without loading buildparity's plug-in"
            found.done[""] = lost("pytest", f"{doubt}: {last_line}" if last_line else doubt)
            return False
        if log.stat().st_size < recorded[-1]["offset"]:
            run.add_gap("part of pytest's output was lost")
        whole = not (run.pattern or plan["done"]) and plan.get("shards") == 1
        return _read_events(recorded, log, step, found, whole)


def _recorded(events: Path) -> list[dict[str, Any]]:
    """The events up to the first that is cut short."""
    recorded = []
    for line in read_text(events).split("\n"):
        try:
            recorded.append(json.loads(line))
        except ValueError:
            break
    return recorded


def _read_events(events: list[dict[str, Any]], log: Path, step: process.Step, found: _Found, whole: bool) -> bool:
    """Every part of the log but pytest's summary goes to a test or a stand-in. `whole`: no test was left out."""
    planned: list[str] | None = None
    running: str | None = None
    done, collecting, start, outcomes, text = found.done, "", 0, ["passed"], ""
    summarizing = False
    for event in events:
        kind, name, offset = event["event"], event["name"], event["offset"]
        if kind in ("collect", "planned", "start", "summary") and running is None:
            if offset > start:
                found.outside_tests(collecting, condense(log, start, offset))
            # Where pytest ends before it has a plan, the stand-in needs all that it printed.
            if kind != "summary" or planned is not None:
                start, summarizing = offset, kind == "summary"
        if kind == "collect":
            collecting = name
        elif kind == "uncollected":
            done[name] = _stand_in(name, event["outcome"], condense(log, start, offset) + event["text"])
            start = offset
        elif kind == "planned":
            planned, collecting = event["tests"], ""
        elif kind == "start":
            running, outcomes, text = name, ["passed"], ""
        elif kind == "outcome":
            outcomes.append(event["outcome"])
            text += event["text"]
        elif kind == "finish":
            outcome = next(worst for worst in _WORST_FIRST if worst in outcomes)
            done[name] = _test(name, outcome, f"{condense(log, start, offset)}\n{text}")
            running, start = None, offset
        elif kind == "end" and summarizing and step.exit_code in _NORMAL_EXITS:
            start = offset

    # Something may also end the process with status 0, by calling exit().
    ending, rest, killed = "failed" if step.ok else outcome_of(step), condense(log, start), was_killed(step)
    if running is not None:
        done[running] = replace(_test(running, ending, f"{text}\n{rest}"), killed=killed)
        return any(name not in done for name in planned or ())
    if planned is None:
        done[collecting] = replace(_stand_in(collecting, ending, rest), killed=killed)
        return collecting not in ("", ".")
    # Part of a suite may fail a plug-in's check, such as one of coverage, that the whole passes.
    unexplained = whole and step.exit_code == 1 and not any(ran.outcome == "failed" for ran in done.values())
    # With a group of its own, as it stands for no test.
    afterwards = Ran(_AFTERWARDS, ending, rest, group=_AFTERWARDS, stands_in=True, killed=killed)
    if step.exit_code not in _NORMAL_EXITS or step.timed_out:
        done[""] = afterwards
    elif unexplained:
        done[""] = replace(afterwards, output=condense(log))
    elif has_sanitizer_report(rest):
        found.reports[_AFTERWARDS] = replace(afterwards, outcome="passed")
    doubt = f"pytest {how_it_ended(step)} before it had run all its tests"
    done |= {name: replace(_test(name, "not-run", ""), doubt=doubt) for name in planned if name not in done}
    return False
