"""Fault injection: every process that a run starts fails, is killed, prints nothing or prints half, one at a time.

Each planted fault must then be found, or the run must say that it could not tell. The next run must be right.
"""

import json
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tests.support import injector
from tests.support.harm import changes_in
from tests.support.launching import launch

HEAD = "cmake_minimum_required(VERSION 3.20)\nproject(planted C)\nenable_testing()\n"
NO_LANGUAGE = HEAD.replace("planted C", "planted NONE")
FROM_TESTS = {"assertion", "sanitizer", "test", "timeout", "fails-everywhere"}


@dataclass(frozen=True)
class Scenario:
    """A project with one planted fault of each of these kinds. Some kinds exclude each other, so there are several."""

    name: str
    command: str
    kinds: set[str]
    files: dict[str, str]


LIBRARY = {
    "include/pool.h": "struct pool { int used;\n#ifndef NDEBUG\nlong audit;\n#endif\n};\nint take(struct pool *);\n",
    "include/verify.h": "#define VERIFY(condition) ((void)0)\n",
    "pool.c": '#include "pool.h"\n#include "verify.h"\nint take(struct pool *pool) { return pool->used; }\n',
}
LIBRARY_TARGET = "add_library(pool pool.c)\ntarget_include_directories(pool PUBLIC include)\n"
AUDITS = (
    "audits:\n  public_headers: [include]\n  macros: [{name: VERIFY, header: include/verify.h, checks_when: always}]\n"
)

SCENARIOS = [
    Scenario(
        "audits",
        "run",
        {"ndebug", "layout", "macro-policy", "consumer"},
        {
            **LIBRARY,
            "CMakeLists.txt": HEAD + "add_compile_definitions(NDEBUG)\n" + LIBRARY_TARGET + "install(TARGETS pool)\n",
            "matrix.yaml": "build_types: [Debug]\ntests: []\n" + AUDITS + "  consumer: client\n",
            "client/CMakeLists.txt": HEAD + "add_executable(client client.c)\nadd_test(NAME client COMMAND client)\n",
            "client/client.c": "int main(void) {\n#ifdef NDEBUG\nreturn 1;\n#endif\n}\n",
        },
    ),
    Scenario(
        "check",
        "check",
        {"compile", "ndebug", "layout", "macro-policy"},
        {
            **LIBRARY,
            "CMakeLists.txt": HEAD + "add_compile_definitions(NDEBUG)\n" + LIBRARY_TARGET + "add_library(old old.c)\n",
            "matrix.yaml": "build_types: [Debug]\n" + AUDITS,
            "old.c": "int old(void) {\n#ifdef NDEBUG\nreturn gone;\n#endif\n}\n",
        },
    ),
    Scenario(
        "tests",
        "run",
        {"compile", "link", "assertion", "sanitizer", "test", "timeout"},
        {
            "CMakeLists.txt": HEAD
            + "foreach(name compile link assertion sanitizer)\n"
            + "  add_executable(${name} ${name}.c)\n  add_test(NAME ${name} COMMAND ${name})\nendforeach()\n"
            + "target_compile_options(sanitizer PRIVATE -fsanitize=undefined)\n"
            + "target_link_options(sanitizer PRIVATE -fsanitize=undefined)\n"
            + "add_test(NAME fails COMMAND false)\n"
            + "add_test(NAME hangs COMMAND sleep 60)\nset_tests_properties(hangs PROPERTIES TIMEOUT 0.1)\n",
            "matrix.yaml": "build_types: [Debug]\nreruns: 1\n",
            "compile.c": "int main(void) { return gone; }\n",
            "link.c": "int gone(void);\nint main(void) { return gone(); }\n",
            "assertion.c": "#include <assert.h>\nint main(int count, char **words) { assert(count == 2); }\n",
            "sanitizer.c": "int main(int count, char **words) { volatile int sum = count + 2147483647; }\n",
        },
    ),
    Scenario(
        "configure",
        "run",
        {"configure"},
        {
            "CMakeLists.txt": NO_LANGUAGE + "if(CMAKE_BUILD_TYPE STREQUAL Debug)\n  message(FATAL_ERROR no)\nendif()\n",
            "matrix.yaml": "build_types: [Release, Debug]\ntests: []\n",
        },
    ),
    Scenario(
        "everywhere",
        "run",
        {"fails-everywhere"},
        {
            "CMakeLists.txt": NO_LANGUAGE + "add_test(NAME fails COMMAND false)\n",
            "matrix.yaml": "build_types: [Release, Debug]\nreruns: 0\n",
        },
    ),
    Scenario(
        "abi",
        "run",
        {"abi-guard"},
        {
            **LIBRARY,
            "include/pool.h": "struct pool { int used;\n#ifdef CHECKS\nlong audit;\n#endif\n};\nvoid abort(void);\n"
            + "#ifdef CHECKS\n__attribute__((used)) static void (*const stop)(void) = abort;\n#endif\n",
            "CMakeLists.txt": HEAD + LIBRARY_TARGET,
            "matrix.yaml": "build_types: [Debug]\ntests: []\nabi_checks: {define: CHECKS}\n"
            + "exclude: [{abi_checks: on}]\nseverity: {abi-guard: error}\n",
        },
    ),
]


@dataclass(frozen=True)
class Injection:
    """One fault in one started process."""

    number: int
    """Of the process, from 1."""
    fault: str


@dataclass(frozen=True)
class Outcome:
    """What one run under the injector did."""

    exit_code: int
    output: str
    report: dict
    """Empty where the command wrote none."""
    started: list[list[str]]
    harmed: list[str]
    """The files that changed outside the output folder."""

    def errors(self) -> list[dict]:
        return [finding for finding in self.report.get("findings", []) if finding["severity"] == "error"]

    def gaps(self) -> list[dict]:
        return self.report.get("gaps", [])

    def admits_it_could_miss(self, kind: str) -> bool:
        if self.exit_code in (2, 3) and not self.report:
            return True
        if any(cell["status"] == "missing" for cell in self.report.get("cells", [])):
            return True
        checks = {kind, "build", "tests"} if kind in FROM_TESTS else {kind, "build"}
        blocking = [gap for gap in self.gaps() if gap["blocks"]]
        # Only a gap of the right kind counts, so the problem that merely sums up the gaps does not.
        problems = self.report.get("problems", [])
        has_other_problems = any(not problem.endswith("could hide an error.") for problem in problems)
        return has_other_problems or any(gap["check"] in checks for gap in blocking)


def _identity(finding: dict) -> tuple:
    """Without the place, for which a spoiled debugger may be needed."""
    return finding["kind"], tuple(finding["tests"]) if finding["kind"] in FROM_TESTS else finding["id"]


class Subject:
    """A scenario in a folder, with the outcome of a run in which nothing went wrong."""

    def __init__(self, scenario: Scenario, folder: Path, env: dict[str, str]) -> None:
        self.scenario, self._folder, self._env = scenario, folder, env
        self._original = folder / "original"
        for name, text in scenario.files.items():
            (self._original / name).parent.mkdir(parents=True, exist_ok=True)
            (self._original / name).write_text(text)
        identity = ["-c", "user.name=planter", "-c", "user.email=planter@example.org"]
        for arguments in (["init", "-q", "--template="], ["add", "-A"], ["commit", "-q", "-m", "Plant faults"]):
            subprocess.run(["git", *identity, *arguments], cwd=self._original, check=True)
        self.reference = self._run(self._copy("reference"), Injection(0, "none"))
        found = sorted(finding["kind"] for finding in self.reference.errors())
        if found != sorted(scenario.kinds) or any(gap["blocks"] for gap in self.reference.gaps()):
            raise AssertionError(f"{scenario.name} does not give its planted faults:\n{self.reference.output}")

    def _copy(self, name: str) -> Path:
        return Path(shutil.copytree(self._original, self._folder / name))

    def _run(self, project: Path, injection: Injection) -> Outcome:
        log, report = project.with_suffix(".log"), project / ".buildparity" / "report.json"
        log.write_text("")
        report.unlink(missing_ok=True)
        spoiling = {"log": log, "target": injection.number, "fault": injection.fault}
        with changes_in(project, []) as harmed:
            done = launch([self.scenario.command, "-j", "1"], project, self._env, spoiling)
        return Outcome(
            done.returncode,
            done.stdout + done.stderr,
            json.loads(report.read_bytes()) if report.exists() else {},
            [json.loads(line) for line in log.read_text().splitlines()],
            harmed,
        )

    def injections(self) -> list[Injection]:
        numbers = range(1, len(self.reference.started) + 1)
        return [Injection(number, fault) for number in numbers for fault in injector.FAULTS]

    def _objections(self, spoiled: Outcome, following: Outcome) -> Iterator[str]:
        if spoiled.exit_code not in (1, 2, 3):
            yield f"it exited {spoiled.exit_code}"
        if harmed := [*spoiled.harmed, *following.harmed]:
            yield f"it changed {harmed}"
        found = set(map(_identity, spoiled.errors()))
        for planted in self.reference.errors():
            if _identity(planted) not in found and not spoiled.admits_it_could_miss(planted["kind"]):
                yield f"it lost the `{planted['kind']}` finding without a gap"
        expected, got = (
            {finding["id"] for finding in run.report.get("findings", [])} for run in (self.reference, following)
        )
        if following.exit_code != 1 or got != expected:
            yield f"the next run exited {following.exit_code} with the findings {sorted(got)}, not {sorted(expected)}"
        if following.gaps() != self.reference.gaps():
            yield "the next run has other gaps"

    def complaint(self, injection: Injection) -> str | None:
        """What went wrong, with a new output folder and this one fault, or in the run after that."""
        project = self._copy(f"{injection.number}-{injection.fault}")
        spoiled = self._run(project, injection)
        following = self._run(project, Injection(0, "none"))
        shutil.rmtree(project)
        if not (objections := list(self._objections(spoiled, following))):
            return None
        victim = " ".join(spoiled.started[injection.number - 1]) if spoiled.started[injection.number - 1 :] else ""
        heading = f"{self.scenario.name}, process {injection.number}, {injection.fault}: {'; '.join(objections)}"
        return f"{heading}\n  $ {victim}\n{spoiled.output}\n{following.output}"


def complaints(subject: Subject, injections: Sequence[Injection], workers: int) -> list[str]:
    with ThreadPoolExecutor(workers) as executor:
        return list(filter(None, executor.map(subject.complaint, injections)))
