"""Runs pytest with the project's own Python, and starts it again after each crash."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from orchestrator import process
from orchestrator.model import Outcome
from orchestrator.runners.base import Env, Ran, SuiteRun, outcome_of
from orchestrator.tools.cases import kept_output
from orchestrator.tools.output import condense
from orchestrator.tools.sources import read_text

_PLUGIN = "buildparity_pytest"
_NORMAL_EXITS = (0, 1, 5)  # passed, failed, nothing collected
_WORST_FIRST: tuple[Outcome, ...] = ("failed", "flaky", "skipped", "passed")


def _test(name: str, outcome: Outcome, output: str) -> Ran:
    return Ran(name, outcome, kept_output(outcome, output), group=name.partition("::")[0])


def _stand_in(node: str, outcome: Outcome, output: str) -> Ran:
    whole = node in ("", ".")
    return Ran("pytest" if whole else node, outcome, output, "" if whole else node.partition("::")[0], stands_in=True)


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
        parts = self._run.bench.pool.map(lambda plan: self._to_the_end(plan, env), plans)
        return list({ran.name: ran for part in parts for ran in part}.values())

    def run_alone(self, names: Sequence[str], env: Env) -> list[Ran]:
        with self._run.bench.pool.slots():
            return [ran for name in names for ran in self._to_the_end({"only": name}, env)]

    def _to_the_end(self, plan: Mapping[str, object], env: Env) -> list[Ran]:
        found: dict[str, Ran] = {}
        while True:
            before = len(found)
            if not self._start({**plan, "done": list(found)}, env, found) or len(found) == before or plan["only"]:
                return list(found.values())

    def _start(self, plan: dict[str, object], env: Env, found: dict[str, Ran]) -> bool:
        """Adds to `found`, and returns whether a crash left work to do."""
        run, log = self._run, self._run.new_log()
        events, plan_file = log.with_suffix(".events"), log.with_suffix(".plan")
        plan |= {"events": str(events), "pattern": run.pattern or "", "prefix": run.prefix}
        plan_file.write_text(json.dumps(plan), encoding="utf-8")
        # A folder with the plug-in alone, so that nothing else of ours is importable.
        home = log.with_suffix(".plugin")
        home.mkdir()
        (home / f"{_PLUGIN}.py").write_bytes((files("orchestrator.templates") / f"{_PLUGIN}.py").read_bytes())
        path = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), str(home)]))
        # pytest's default capture of file descriptors would swallow the message of a C assertion.
        argv = [*self._command, "-p", _PLUGIN, *run.args, "--capture=sys", "--continue-on-collection-errors"]
        argv += ["-o", f"cache_dir={run.bench.scratch / 'pytest-cache'}"]
        env = {**env, "PYTHONPATH": path, "BUILDPARITY_PYTEST_PLAN": str(plan_file)}
        step = process.run(argv, cwd=run.cwd(), env=env, log=log, timeout=run.timeout, heartbeat=events)
        return _read_events(events, log, step, found)


def _read_events(events: Path, log: Path, step: process.Step, found: dict[str, Ran]) -> bool:
    planned: list[str] | None = None
    running: str | None = None
    collecting, start, outcomes, text = "", 0, ["passed"], ""
    for event in map(json.loads, read_text(events).split("\n")[:-1]):
        kind, name = event["event"], event["name"]
        if kind == "collect":
            collecting, start = name, event["offset"]
        elif kind == "uncollected":
            found[name] = _stand_in(name, event["outcome"], condense(log, start, event["offset"]) + event["text"])
        elif kind == "planned":
            planned = event["tests"]
        elif kind == "start":
            running, start, outcomes, text = name, event["offset"], ["passed"], ""
        elif kind == "outcome":
            outcomes.append(event["outcome"])
            text += event["text"]
        elif kind == "finish":
            outcome = next(worst for worst in _WORST_FIRST if worst in outcomes)
            found[name] = _test(name, outcome, f"{condense(log, start, event['offset'])}\n{text}")
            running, start = None, event["offset"]

    # Something may also end the process with status 0, by calling exit().
    ending = "failed" if step.ok else outcome_of(step)
    if running is not None:
        found[running] = _test(running, ending, f"{text}\n{condense(log, start)}")
        return any(name not in found for name in planned or ())
    if planned is None:
        found[collecting] = _stand_in(collecting, ending, condense(log, start))
        return collecting not in ("", ".")
    if left := [name for name in planned if name not in found]:
        output = condense(log, start)[-2000:]
        found |= {name: _test(name, "not-run", output) for name in left}
    elif step.exit_code not in _NORMAL_EXITS or step.timed_out:
        found[""] = replace(_stand_in("", ending, condense(log, start)), name="pytest, after its last test")
    return False
