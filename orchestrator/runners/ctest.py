"""Runs ctest."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator import process
from orchestrator.runners.base import Env, Ran, SuiteRun
from orchestrator.tools import cmake
from orchestrator.tools.cases import distinct, stable_name
from orchestrator.tools.ctest_files import declared_tests, sections
from orchestrator.tools.junit import read_junit
from orchestrator.tools.output import condense

_UNDISCOVERED = "_NOT_BUILT"  # what gtest_discover_tests and Catch2 register while a program is missing


@dataclass(frozen=True)
class _Test:
    printed: str
    """As ctest spells it, with any addresses."""
    blank: Ran
    """Its record, but for outcome and output."""
    certain: frozenset[str]
    """The artifacts that its command names."""
    timeout: float
    disabled: bool

    def cannot_run(self, unbuilt: frozenset[str]) -> bool:
        behind_script = self.blank.programs - self.certain
        return not self.disabled and bool(self.certain & unbuilt or (behind_script and behind_script <= unbuilt))


class CTest:
    def __init__(self, run: SuiteRun) -> None:
        self._run = run
        self._tests: dict[str, _Test] = {}

    @cached_property
    def _command(self) -> list[str | Path]:
        run = self._run
        folder = run.cwd(run.bench.build)
        # -C, as tests with CONFIGURATIONS are otherwise left out.
        return [run.program(cmake.program("ctest")), "--test-dir", folder, "-C", run.bench.cell.cmake_type]

    def _programs(self, name: str, command: Sequence[str], folder: Path) -> tuple[set[str], set[str]]:
        """The artifacts that a command names, and those that may be behind its script."""
        artifacts = self._run.artifacts
        named = artifacts.in_words(command)
        target = command[0].partition(_UNDISCOVERED)[0] if command else ""
        if target in artifacts.by_target:
            named.add(artifacts.by_target[target])
        return named, set() if named else artifacts.behind_scripts(name, command, folder)

    def needs(self) -> set[str]:
        declared = list(declared_tests(self._run.cwd(self._run.bench.build)))
        if (self._run.args or self._run.pattern) and (listing := self._list(self._run.env))[0] is not None:
            listed = self._wanted_with_fixtures(listing[0])
            declared = [test for test in declared if test[0] in listed or _UNDISCOVERED in test[0]]
        return {artifact for test in declared for part in self._programs(*test) for artifact in part}

    def _wanted_with_fixtures(self, entries: list[dict[str, Any]]) -> set[str]:
        def fixtures(entry: dict[str, Any], *roles: str) -> set[str]:
            return {name for item in entry.get("properties", []) if item["name"] in roles for name in item["value"]}

        found: set[str] = set()
        names = distinct(stable_name(entry["name"]) for entry in entries)
        added = [entry for name, entry in zip(names, entries, strict=True) if self._run.wants(name)]
        while added:
            found.update(entry["name"] for entry in added)
            required = {name for entry in added for name in fixtures(entry, "FIXTURES_REQUIRED")}
            others = (entry for entry in entries if entry["name"] not in found)
            added = [entry for entry in others if required & fixtures(entry, "FIXTURES_SETUP", "FIXTURES_CLEANUP")]
        return found

    def _list(self, env: Env) -> tuple[list[dict[str, Any]] | None, process.Step]:
        argv = [*self._command, *self._run.args, "--show-only=json-v1"]
        with self._run.bench.pool.slots():
            step = process.capture(argv, cwd=self._run.bench.build, env=env, timeout=self._run.timeout + 600)
        try:
            return list(json.loads(step.out[step.out.find("{\n") :], strict=False)["tests"]), step
        except ValueError:
            return (None if not step.ok else []), step

    def _read_listing(self, entries: list[dict[str, Any]]) -> None:
        declared: dict[str, list[list[str]]] = defaultdict(list)
        if any("command" not in entry for entry in entries):
            for name, command, _ in declared_tests(self._run.cwd(self._run.bench.build)):
                declared[name].append(command)
        names = distinct(stable_name(entry["name"]) for entry in entries)
        for name, entry in zip(names, entries, strict=True):
            properties = {item["name"]: item["value"] for item in entry.get("properties", [])}
            fallback = declared[entry["name"]].pop(0) if declared[entry["name"]] else []
            command = entry.get("command") or fallback
            named, hidden = self._programs(name, command, Path(properties.get("WORKING_DIRECTORY", ".")))
            named |= self._run.artifacts.in_words(properties.get("ENVIRONMENT", []))
            blank = Ran(
                name,
                "not-run",
                group=min(named, default="").rpartition("/")[2],
                stands_in=bool(named) and _UNDISCOVERED in name,
                programs=frozenset(named | hidden),
                checks_output=bool({"PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION"} & properties.keys()),
                waits_for=tuple(properties.get("DEPENDS", ())),
            )
            timeout = properties.get("TIMEOUT") or self._run.timeout
            self._tests[name] = _Test(entry["name"], blank, frozenset(named), timeout, "DISABLED" in properties)

    def run_all(self, env: Env, unbuilt: frozenset[str]) -> list[Ran]:
        entries, step = self._list(env)
        if entries is None:
            return [Ran("ctest", "failed", step.out + step.err, stands_in=True)]
        self._read_listing(entries)
        wanted = [test for name, test in self._tests.items() if self._run.wants(name) or test.blank.stands_in]
        ran = self._start([test for test in wanted if not test.cannot_run(unbuilt)], env, self._run.jobs)
        lost = {
            test.blank.name: replace(test.blank, outcome="not-built") for test in wanted if test.cannot_run(unbuilt)
        }
        found = ran | lost
        return [found[name] for name in self._tests if name in found]

    def run_alone(self, names: Sequence[str], env: Env) -> list[Ran]:
        return list(self._start([self._tests[name] for name in names if name in self._tests], env, 1).values())

    def _start(self, tests: list[_Test], env: Env, jobs: int) -> dict[str, Ran]:
        if not tests:
            return {}
        run, pool, log = self._run, self._run.bench.pool, self._run.new_log()
        junit, last_log = log.with_suffix(".xml"), run.cwd(run.bench.build) / "Testing/Temporary/LastTest.log"
        argv = [*self._command, "-j", str(jobs), "--timeout", f"{run.timeout:f}", *run.args, "--output-junit", junit]
        argv += ["--test-output-size-passed", "1", "--test-output-size-failed", "1000"]
        printed = {test.printed for test in tests}
        if len(tests) < len(self._tests):
            log.with_suffix(".txt").write_text("".join(f"{name}\n" for name in printed), encoding="utf-8")
            argv += ["--tests-from-file", log.with_suffix(".txt")]
        last_log.unlink(missing_ok=True)
        with pool.slots():
            timeout = 600 + sum(test.timeout for test in tests)
            process.run(argv, cwd=run.bench.build, env={**env, **pool.env}, log=log, timeout=timeout, pass_fds=pool.fds)
        found = self._read_results(junit, last_log) if junit.exists() else {}
        wanted = {test.blank.name: test.blank for test in tests}
        if missing := wanted.keys() - found.keys():
            output = condense(log)[-2000:]
            found |= {name: replace(wanted[name], output=output) for name in missing}
        # ctest also runs fixtures and namesakes. A fixture matters only if it failed.
        fixtures = {name for test in tests for name in test.blank.waits_for}
        return {name: ran for name, ran in found.items() if name in wanted or (name in fixtures and ran.output)}

    def _read_results(self, junit: Path, last_log: Path) -> dict[str, Ran]:
        cases = read_junit(junit)
        logged = sections(last_log, any(case.outcome not in ("passed", "skipped") for case in cases))
        listed: dict[str, list[Ran]] = defaultdict(list)
        for test in self._tests.values():
            listed[test.printed].append(test.blank)
        found = {}
        # The XML, like the listing, is in the order of declaration, which tells namesakes apart.
        for case in cases:
            section = logged[case.name].pop(0) if logged.get(case.name) else None
            blank = listed[case.name].pop(0) if listed[case.name] else Ran(stable_name(case.name), "not-run")
            output = case.output if case.outcome not in ("passed", "skipped") else ""
            if section and (section.has_sanitizer_report or case.outcome in ("failed", "crashed", "timeout")):
                output = section.output() or " "
            found[blank.name] = replace(blank, outcome=case.outcome, output=output)
        return found
