"""Runs ctest."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator import owned, process
from orchestrator.building.cmake import tree as cmake
from orchestrator.building.workspace import CTestPreset
from orchestrator.diagnostics.messages import says_more
from orchestrator.errors import UserError
from orchestrator.results.model import Outcome
from orchestrator.sources.files import read_text
from orchestrator.testing.artifacts import Programs
from orchestrator.testing.cases import Case, distinct, stable_name
from orchestrator.testing.hangs import among_children
from orchestrator.testing.launches import Launch
from orchestrator.testing.readers.junit import read_junit
from orchestrator.testing.runners.base import (
    Env,
    Runner,
    SuiteRun,
    TestResult,
    how_it_ended,
    suite_without_results,
    was_killed,
)
from orchestrator.testing.runners.ctest.declarations import declared_tests, discovery_commands, mentions
from orchestrator.testing.runners.ctest.discovery_filter import DiscoveryFilter
from orchestrator.testing.runners.ctest.last_log import sections
from orchestrator.testing.runners.ctest.properties import Entry, Fixtures, launches, properties_of

_UNDISCOVERED = "_NOT_BUILT"  # what gtest_discover_tests and Catch2 register while a program is missing
_MAX_FAILED_DISCOVERIES = 50
_MAY_SEARCH_ELSEWHERE = re.compile(r"LD_LIBRARY_PATH|\b(?:python[\d.]*|pytest)(?:[\"'\s]|$)|\.py\b")


@dataclass(frozen=True)
class _Listing:
    """What `ctest --show-only` gave."""

    entries: list[Entry] | None
    """None if it failed."""
    step: process.Step
    placeholders: Sequence[TestResult] = ()
    """One for each discovery that had to be left out."""


@dataclass(frozen=True)
class _Test:
    printed: str
    """As ctest spells it, with any addresses."""
    blank: TestResult
    """Its record, but for outcome and output."""
    programs: Programs
    timeout: float
    disabled: bool
    folder: Path
    command: tuple[str, ...]
    may_pass_by_failing: bool

    def cannot_run(self, unbuilt: frozenset[str]) -> bool:
        return not self.disabled and self.programs.cannot_run(unbuilt)

    def deferred(self, unbuilt: frozenset[str]) -> TestResult:
        """Returns its result for a run in which `--tests` does not match its name."""
        outcome: Outcome = "not-built" if self.cannot_run(unbuilt) else "not-run"
        launch = None if self.may_pass_by_failing else self.blank.launch
        return replace(self.blank, outcome=outcome, is_deferred=True, launch=launch)


def _as_in_xml(name: str) -> str:
    """Replaces tabs and line ends by spaces, as an XML attribute does."""
    return re.sub(r"[\t\r\n]", " ", name)


class CTest(Runner):
    """The runner for ctest."""

    lists_unbuilt_tests = True

    def __init__(self, run: SuiteRun) -> None:
        super().__init__(run)
        self._tests: dict[str, _Test] = {}
        self._folder = run.cwd(run.workspace.build)
        """Where ctest starts to read: the suite's folder, or a `DiscoveryFilter` for it."""

    @property
    def _command(self) -> list[str | Path]:
        run = self.run
        # -C, as tests with CONFIGURATIONS are otherwise left out.
        return [run.program(cmake.program("ctest")), "--test-dir", self._folder, "-C", run.workspace.cell.base_type]

    @property
    def _preset(self) -> CTestPreset:
        return self.run.workspace.test_preset if self.run.suite.test_preset == "on" else CTestPreset()

    def _arguments(self, ours: Sequence[str | Path]) -> list[str | Path]:
        """Returns the arguments of the cell's test preset and of the suite, with ours where they win."""
        passed_on = ["--", *self._preset.for_programs] if self._preset.for_programs else []
        return [*self._preset.options, *self.run.args, *ours, *passed_on]

    @property
    def _tree(self) -> Path:
        return self.run.cwd(self.run.workspace.build)

    def may_search_for_libraries(self) -> bool:
        return mentions(self._tree, _MAY_SEARCH_ELSEWHERE)

    def start_folders(self) -> set[Path]:
        return {self._tree / test.folder for test in self._tests.values()}

    def _programs(self, name: str, command: Sequence[str], folder: Path) -> Programs:
        artifacts = self.run.artifacts
        named = artifacts.in_words(command)
        target = command[0].partition(_UNDISCOVERED)[0] if command else ""
        if target in artifacts.by_target:
            named.add(artifacts.by_target[target])
        return Programs(named, set() if named else artifacts.behind_scripts(name, command, folder))

    def needs(self) -> set[str]:
        declared = list(declared_tests(self._tree))
        is_narrowed = self.run.args or self._preset.selections or self.run.pattern
        if is_narrowed and (entries := self._list(self.run.env).entries) is not None:
            listed = self._wanted_with_fixtures(entries)
            declared = [test for test in declared if test.name in listed or _UNDISCOVERED in test.name]
        needed = self.run.artifacts.in_words(word for command in discovery_commands(self._tree) for word in command)
        for test in declared:
            needed |= self._programs(test.name, test.command, test.folder).all
        return needed

    def _wanted_with_fixtures(self, entries: list[Entry]) -> set[str]:
        names = distinct(stable_name(entry["name"]) for entry in entries)
        wanted = [index for index, name in enumerate(names) if self.run.wants(name) or self.run.mentions(name)]
        return {entries[index]["name"] for index in Fixtures(entries).with_theirs(wanted)}

    def _list(self, env: Env) -> _Listing:
        """Lists the suite's tests, as far as the cell's test presets take them."""
        whole, parts = self._list_with([], env), [self._list_with(each, env) for each in self._preset.selections]
        if failed := next((listing for listing in [whole, *parts] if listing.entries is None), None):
            return failed
        names = {stable_name(entry["name"]) for part in parts for entry in part.entries or []}
        return (
            replace(whole, entries=[each for each in whole.entries or [] if stable_name(each["name"]) in names])
            if parts
            else whole
        )

    def _list_with(self, selection: Sequence[str], env: Env) -> _Listing:
        argv = [*self._command, *self._arguments([*selection, "--show-only=json-v1"])]
        with self.run.workspace.pool.slots():
            step = process.capture(argv, cwd=self.run.workspace.build, env=env, timeout=self.run.timeout + 600)
        if not step.ok:
            return _Listing(None, step)
        try:
            return _Listing(list(json.loads(step.out[step.out.find("{\n") :], strict=False)["tests"]), step)
        except (ValueError, LookupError, TypeError):
            has_tests = any((self._folder / name).exists() for name in ("CTestTestfile.cmake", "DartTestfile.txt"))
            return _Listing(None if has_tests else [], step)

    def _list_without_failing_discoveries(self, env: Env, unbuilt: frozenset[str]) -> _Listing:
        run = self.run
        missing = [run.workspace.build / artifact for artifact in unbuilt]
        discoveries = DiscoveryFilter(run.new_log().with_suffix(".filter"), self._folder, missing)
        self._folder = discoveries.folder
        outputs: dict[int, str] = {}
        while True:
            discoveries.write(skipped=outputs)
            listing = self._list(env)
            failed = discoveries.failed()
            is_final = listing.entries is not None or was_killed(listing.step)
            if is_final or failed is None or len(outputs) == _MAX_FAILED_DISCOVERIES:
                break
            outputs[failed] = listing.step.err
        skipped = discoveries.skipped().items()
        results = [self._failed_discovery(words, outputs.get(number, ""), unbuilt) for number, words in skipped]
        names = distinct(result.name for result in results)
        return replace(
            listing, placeholders=[replace(result, name=name) for name, result in zip(names, results, strict=True)]
        )

    def _failed_discovery(self, words: list[str], output: str, unbuilt: frozenset[str]) -> TestResult:
        # A file that is included names its program in its text.
        text = read_text(words[0]) if words[0].endswith(".cmake") else ""
        programs = frozenset(self.run.artifacts.in_words([*words, text]))
        group = min(programs, default="").rpartition("/")[2]
        name = f"{group or Path(words[0]).name}, listing its tests"
        outcome: Outcome = "not-built" if programs & unbuilt else "failed"
        return TestResult(name, outcome, output, group, is_placeholder=True, programs=programs)

    def _read_listing(self, entries: list[Entry]) -> None:
        declared: dict[str, list[list[str]]] = defaultdict(list)
        if any("command" not in entry for entry in entries):
            for test in declared_tests(self._tree):
                declared[test.name].append(test.command)
        names = distinct(stable_name(entry["name"]) for entry in entries)
        for name, entry, launch in zip(names, entries, launches(entries, self._tree, self.run.env), strict=True):
            properties = properties_of(entry)
            fallback = declared[entry["name"]].pop(0) if declared[entry["name"]] else []
            command = entry.get("command") or fallback
            folder = Path(properties.get("WORKING_DIRECTORY", "."))
            in_command = self._programs(name, command, folder)
            named = in_command.named | self.run.artifacts.in_words(properties.get("ENVIRONMENT", []))
            programs = Programs(named, in_command.behind_script - named)
            blank = TestResult(
                name,
                "not-run",
                group=min(named, default="").rpartition("/")[2],
                is_placeholder=bool(named) and _UNDISCOVERED in name,
                programs=programs.all,
                checks_output=bool({"PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION"} & properties.keys()),
                waits_for=tuple(properties.get("DEPENDS", ())),
                limit=properties.get("TIMEOUT") or 0,
                launch=launch,
            )
            timeout = properties.get("TIMEOUT") or self.run.timeout
            is_inverted = bool(properties.get("WILL_FAIL") or "PASS_REGULAR_EXPRESSION" in properties)
            self._tests[name] = _Test(
                entry["name"], blank, programs, timeout, "DISABLED" in properties, folder, tuple(command), is_inverted
            )

    def run_all(self, env: Env, unbuilt: frozenset[str]) -> list[TestResult]:
        self._folder = self._tree
        listing = self._list(env)
        if listing.entries is None and "CMake Error" in listing.step.err:
            listing = self._list_without_failing_discoveries(env, unbuilt)
        step = listing.step
        if listing.entries is None:
            return [suite_without_results("ctest", step, step.out + step.err)]
        self._read_listing(listing.entries)
        results = [*self._run_wanted(env, unbuilt), *listing.placeholders]
        if says_more(step.err, (result.output for result in results)):
            results.append(
                TestResult("ctest, listing its tests", "passed", step.err, group="listing", is_placeholder=True)
            )
        return results

    def _run_wanted(self, env: Env, unbuilt: frozenset[str]) -> list[TestResult]:
        wanted = [test for name, test in self._tests.items() if self.run.wants(name) or test.blank.is_placeholder]
        # ctest would hand a program that the kernel refuses to the shell, as a script.
        blanks = (self.run.as_emulated(test.blank) for test in wanted if not test.disabled)
        found = {blank.name: blank for blank in blanks if blank.gap_reason}
        startable = [test for test in wanted if not (test.cannot_run(unbuilt) or test.blank.name in found)]
        found |= self._start(startable, env, self.run.jobs)
        for test in wanted:
            if test.cannot_run(unbuilt):
                found[test.blank.name] = replace(test.blank, outcome="not-built")
        for name, test in self._tests.items():
            if name not in found and not (self.run.wants(name) or test.disabled):
                found[name] = test.deferred(unbuilt)
        return [found[name] for name in self._tests if name in found]

    def launch_of(self, name: str) -> Launch | None:
        return self._tests[name].blank.launch if name in self._tests else None

    def judges_output(self, name: str) -> bool:
        return self._tests[name].may_pass_by_failing

    def run_alone(self, names: Sequence[str], env: Env) -> list[TestResult]:
        return list(self._start([self._tests[name] for name in names if name in self._tests], env, 1).values())

    def _start(self, tests: list[_Test], env: Env, jobs: int) -> dict[str, TestResult]:
        if not tests:
            return {}
        run, log = self.run, self.run.new_log()
        junit, last_log = log.with_suffix(".xml"), self._folder / "Testing/Temporary/LastTest.log"
        if owned.is_ours(last_log):
            owned.remove(last_log)
        step = self._call_ctest(tests, env, jobs, log, junit)
        try:
            cases, contradictions, _ = read_junit(junit)
        except UserError:  # Every test is then missing, which is a gap.
            cases, contradictions = [], []
        found = self._read_results(cases, last_log)
        wanted = {test.blank.name: test.blank for test in tests}
        if missing := wanted.keys() - found.keys():
            gap_reason = f"ctest {how_it_ended(step)} and gave no result for some tests"
            found |= {name: replace(wanted[name], gap_reason=gap_reason) for name in missing}
        else:
            self._check_whole(step, cases, last_log)
        for contradiction in contradictions:
            run.add_gap(f"ctest's JUnit file {contradiction}")
        # ctest also runs fixtures and namesakes. A fixture matters only if it failed.
        fixtures = {name for test in tests for name in test.blank.waits_for}
        return {
            name: result for name, result in found.items() if name in wanted or (name in fixtures and result.output)
        }

    def _call_ctest(self, tests: list[_Test], env: Env, jobs: int, log: Path, junit: Path) -> process.Step:
        run, pool = self.run, self.run.workspace.pool
        ours: list[str | Path] = ["--output-junit", junit]
        ours += ["--test-output-size-passed", "1", "--test-output-size-failed", "1000"]
        if len(tests) < len(self._tests) or self._preset.selections:
            printed = {test.printed for test in tests}
            log.with_suffix(".txt").write_text("".join(f"{name}\n" for name in printed), encoding="utf-8")
            ours += ["--tests-from-file", log.with_suffix(".txt")]
        argv = [*self._command, "-j", str(jobs), "--timeout", f"{run.timeout:f}", *self._arguments(ours)]
        timeout = 600 + sum(test.timeout for test in tests)
        named = {test.command: (run.full_name(test.blank.name), test.timeout) for test in tests}
        with pool.slots():
            return run.start(
                argv,
                among_children(named, run.timeout),
                cwd=run.workspace.build,
                env={**env, **pool.env},
                log=log,
                timeout=timeout,
                shortest_limit=min(test.timeout for test in tests),
                pass_fds=pool.fds,
            )

    def _check_whole(self, step: process.Step, cases: list[Case], last_log: Path) -> None:
        """Adds a gap if something is missing although every test has a result."""
        if not step.ok and all(case.outcome in ("passed", "skipped") for case in cases):
            self.run.add_gap(f"ctest {how_it_ended(step)}, but its results show no failure")
        elif self.run.workspace.cell.sanitizer and not last_log.exists():
            self.run.add_gap("ctest left no LastTest.log, which holds the sanitizer reports of passing tests")

    def _read_results(self, cases: list[Case], last_log: Path) -> dict[str, TestResult]:
        logged = sections(last_log)
        listed: dict[str, list[_Test]] = defaultdict(list)
        for known in self._tests.values():
            listed[_as_in_xml(known.printed)].append(known)
        found = {}
        # The XML, like the listing, is in the order of declaration, which tells namesakes apart.
        for case in cases:
            namesakes = listed[_as_in_xml(case.name)]
            test = namesakes.pop(0) if namesakes else None
            printed, blank = (
                (test.printed, test.blank) if test else (case.name, TestResult(stable_name(case.name), "not-run"))
            )
            section = logged[printed].pop(0) if logged.get(printed) else None
            output = case.output if case.outcome not in ("passed", "skipped") else ""
            reason = case.reason
            if section and (section.has_report or case.outcome in ("failed", "crashed", "timeout")):
                entry = section.read()
                output, reason = entry.output or " ", reason or entry.reason
            # Where an expression or WILL_FAIL decides, the inner tests say nothing about the outcome.
            transcript = section.transcript() if section and test and not test.may_pass_by_failing else None
            found[blank.name] = replace(
                blank, outcome=case.outcome, output=output, killed=case.killed, reason=reason, transcript=transcript
            )
        return found
