"""Runs ctest."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from orchestrator import process
from orchestrator.building.cmake import tree as cmake
from orchestrator.diagnostics.messages import says_more
from orchestrator.errors import UserError
from orchestrator.results.model import Outcome
from orchestrator.sources.files import read_text
from orchestrator.testing.cases import Case, distinct, stable_name
from orchestrator.testing.readers.junit import read_junit
from orchestrator.testing.runners.base import Env, Ran, SuiteRun, how_it_ended, unlisted, was_killed
from orchestrator.testing.runners.ctest.ctest_detour import Detour
from orchestrator.testing.runners.ctest.ctest_files import declared_tests, discovery_commands, sections

_UNDISCOVERED = "_NOT_BUILT"  # what gtest_discover_tests and Catch2 register while a program is missing
_MOST_FAILED_DISCOVERIES = 50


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


def _as_in_xml(name: str) -> str:
    """An XML attribute reads tabs and line ends as spaces."""
    return re.sub(r"[\t\r\n]", " ", name)


class CTest:
    def __init__(self, run: SuiteRun) -> None:
        self._run = run
        self._tests: dict[str, _Test] = {}
        self._folder = run.cwd(run.workspace.build)
        """Where ctest starts to read: the suite's folder, or a detour to it."""

    @property
    def _command(self) -> list[str | Path]:
        run = self._run
        # -C, as tests with CONFIGURATIONS are otherwise left out.
        return [run.program(cmake.program("ctest")), "--test-dir", self._folder, "-C", run.workspace.cell.base_type]

    def _programs(self, name: str, command: Sequence[str], folder: Path) -> tuple[set[str], set[str]]:
        """The artifacts that a command names, and those that may be behind its script."""
        artifacts = self._run.artifacts
        named = artifacts.in_words(command)
        target = command[0].partition(_UNDISCOVERED)[0] if command else ""
        if target in artifacts.by_target:
            named.add(artifacts.by_target[target])
        return named, set() if named else artifacts.behind_scripts(name, command, folder)

    def needs(self) -> set[str]:
        declared = list(declared_tests(self._run.cwd(self._run.workspace.build)))
        if (self._run.args or self._run.pattern) and (listing := self._list(self._run.env))[0] is not None:
            listed = self._wanted_with_fixtures(listing[0])
            declared = [test for test in declared if test[0] in listed or _UNDISCOVERED in test[0]]
        discovering = [
            word for command in discovery_commands(self._run.cwd(self._run.workspace.build)) for word in command
        ]
        named = {artifact for test in declared for part in self._programs(*test) for artifact in part}
        return named | self._run.artifacts.in_words(discovering)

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
        with self._run.workspace.pool.slots():
            step = process.capture(argv, cwd=self._run.workspace.build, env=env, timeout=self._run.timeout + 600)
        try:
            entries = list(json.loads(step.out[step.out.find("{\n") :], strict=False)["tests"])
        except (ValueError, LookupError, TypeError):
            has_tests = any((self._folder / name).exists() for name in ("CTestTestfile.cmake", "DartTestfile.txt"))
            return ([] if step.ok and not has_tests else None), step
        return (entries if step.ok else None), step

    def _list_by_detour(
        self, env: Env, unbuilt: frozenset[str]
    ) -> tuple[list[dict[str, Any]] | None, process.Step, list[Ran]]:
        """Lists the tests without the discoveries that fail. Each of those gets a stand-in."""
        run = self._run
        missing = [run.workspace.build / artifact for artifact in unbuilt]
        detour = Detour(run.new_log().with_suffix(".detour"), self._folder, missing)
        self._folder = detour.folder
        outputs: dict[int, str] = {}
        while True:
            detour.write(skipped=outputs)
            entries, step = self._list(env)
            failed = detour.failed()
            if entries is not None or failed is None or was_killed(step) or len(outputs) == _MOST_FAILED_DISCOVERIES:
                break
            outputs[failed] = step.err
        stand_ins = []
        for number, words in detour.skipped().items():
            # A file that is included names its program in its text.
            text = read_text(words[0]) if words[0].endswith(".cmake") else ""
            programs = frozenset(run.artifacts.in_words([*words, text]))
            group = min(programs, default="").rpartition("/")[2]
            name = f"{group or Path(words[0]).name}, listing its tests"
            outcome: Outcome = "not-built" if programs & unbuilt else "failed"
            stand_ins.append(Ran(name, outcome, outputs.get(number, ""), group, stands_in=True, programs=programs))
        names = distinct(ran.name for ran in stand_ins)
        return entries, step, [replace(ran, name=name) for name, ran in zip(names, stand_ins, strict=True)]

    def _read_listing(self, entries: list[dict[str, Any]]) -> None:
        declared: dict[str, list[list[str]]] = defaultdict(list)
        if any("command" not in entry for entry in entries):
            for name, command, _ in declared_tests(self._run.cwd(self._run.workspace.build)):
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
        self._folder = self._run.cwd(self._run.workspace.build)
        entries, step = self._list(env)
        stand_ins: list[Ran] = []
        if entries is None and "CMake Error" in step.err:
            entries, step, stand_ins = self._list_by_detour(env, unbuilt)
        if entries is None:
            return [unlisted("ctest", step, step.out + step.err)]
        self._read_listing(entries)
        wanted = [test for name, test in self._tests.items() if self._run.wants(name) or test.blank.stands_in]
        ran = self._start([test for test in wanted if not test.cannot_run(unbuilt)], env, self._run.jobs)
        lost = {
            test.blank.name: replace(test.blank, outcome="not-built") for test in wanted if test.cannot_run(unbuilt)
        }
        found = ran | lost
        results = [*(found[name] for name in self._tests if name in found), *stand_ins]
        if says_more(step.err, (ran.output for ran in results)):
            results.append(Ran("ctest, listing its tests", "passed", step.err, group="listing", stands_in=True))
        return results

    def run_alone(self, names: Sequence[str], env: Env) -> list[Ran]:
        return list(self._start([self._tests[name] for name in names if name in self._tests], env, 1).values())

    def _start(self, tests: list[_Test], env: Env, jobs: int) -> dict[str, Ran]:
        if not tests:
            return {}
        run, pool, log = self._run, self._run.workspace.pool, self._run.new_log()
        junit, last_log = log.with_suffix(".xml"), self._folder / "Testing/Temporary/LastTest.log"
        argv = [*self._command, "-j", str(jobs), "--timeout", f"{run.timeout:f}", *run.args, "--output-junit", junit]
        argv += ["--test-output-size-passed", "1", "--test-output-size-failed", "1000"]
        printed = {test.printed for test in tests}
        if len(tests) < len(self._tests):
            log.with_suffix(".txt").write_text("".join(f"{name}\n" for name in printed), encoding="utf-8")
            argv += ["--tests-from-file", log.with_suffix(".txt")]
        last_log.unlink(missing_ok=True)
        with pool.slots():
            timeout = 600 + sum(test.timeout for test in tests)
            step = process.run(
                argv, cwd=run.workspace.build, env={**env, **pool.env}, log=log, timeout=timeout, pass_fds=pool.fds
            )
        try:
            cases, doubts = read_junit(junit)
        except UserError:  # Every test is then missing, and is doubted below.
            cases, doubts = [], []
        found = self._read_results(cases, last_log)
        wanted = {test.blank.name: test.blank for test in tests}
        if missing := wanted.keys() - found.keys():
            doubt = f"ctest {how_it_ended(step)} and gave no result for some tests"
            found |= {name: replace(wanted[name], doubt=doubt) for name in missing}
        elif not step.ok and all(case.outcome in ("passed", "skipped") for case in cases):
            run.add_gap(f"ctest {how_it_ended(step)}, but its results show no failure")
        elif run.workspace.cell.sanitizer and not last_log.exists():
            run.add_gap("ctest left no LastTest.log, which holds the sanitizer reports of passing tests")
        for doubt in doubts:
            run.add_gap(f"ctest's JUnit file {doubt}")
        # ctest also runs fixtures and namesakes. A fixture matters only if it failed.
        fixtures = {name for test in tests for name in test.blank.waits_for}
        return {name: ran for name, ran in found.items() if name in wanted or (name in fixtures and ran.output)}

    def _read_results(self, cases: list[Case], last_log: Path) -> dict[str, Ran]:
        logged = sections(last_log, any(case.outcome not in ("passed", "skipped") for case in cases))
        listed: dict[str, list[_Test]] = defaultdict(list)
        for known in self._tests.values():
            listed[_as_in_xml(known.printed)].append(known)
        found = {}
        # The XML, like the listing, is in the order of declaration, which tells namesakes apart.
        for case in cases:
            namesakes = listed[_as_in_xml(case.name)]
            test = namesakes.pop(0) if namesakes else None
            printed, blank = (test.printed, test.blank) if test else (case.name, Ran(stable_name(case.name), "not-run"))
            section = logged[printed].pop(0) if logged.get(printed) else None
            output = case.output if case.outcome not in ("passed", "skipped") else ""
            if section and (section.has_sanitizer_report or case.outcome in ("failed", "crashed", "timeout")):
                output = section.output() or " "
            found[blank.name] = replace(blank, outcome=case.outcome, output=output, killed=case.killed)
        return found
