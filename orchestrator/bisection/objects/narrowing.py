"""Narrows the difference between two cells to files, then to flags, then to lines."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from orchestrator.bisection.folder import BisectDir
from orchestrator.bisection.minimize import halvings, smallest
from orchestrator.bisection.objects import abi_mix_check
from orchestrator.bisection.objects.differences import LEVEL, CommandPair, all_differences, changes_text
from orchestrator.bisection.objects.mixer import DoesNotCompileError, Mixer, Objects
from orchestrator.bisection.objects.splicing import Site, Splice
from orchestrator.bisection.objects.suspects import Suspects
from orchestrator.bisection.result import BisectResult, Line
from orchestrator.bisection.trial import Verdict
from orchestrator.diagnostics.locator import BUILD
from orchestrator.digests import digest
from orchestrator.errors import NoVerdictError
from orchestrator.sources.files import read_text
from orchestrator.sources.lexing import closing, without_comments
from orchestrator.text import clipped, count
from orchestrator.toolchain.commands import words

T = TypeVar("T", bound=Hashable)

# Each flag takes one assumption away from the optimizer.
_CURES = {
    "-fwrapv": "signed overflow",
    "-fno-strict-aliasing": "access through a pointer of the wrong type",
    "-fno-delete-null-pointer-checks": "a pointer that is used before its check for null",
    "-ffp-contract=off": "fused floating-point operations",
}
_PREPROCESSED = {"c": ".i", "c++": ".ii"}
_READ_BY_PREPROCESSOR = ("-include", "-imacros", "-x", "-Xclang")


class Narrowing:
    """The three searches of `bisect --files`. Each starts from what the one before has found."""

    def __init__(self, workdir: BisectDir, mixer: Mixer, result: BisectResult, suspects: Suspects) -> None:
        self._workdir, self._mixer, self._result, self._suspects = workdir, mixer, result, suspects
        self._many_runs = mixer.trial.many_runs
        self._pairs: list[CommandPair] = []

    def run(self) -> None:
        mixer, result = self._mixer, self._result
        files = self._search("file", list(mixer.files), mixer.failing_objects, self._suspects.files)
        self._pairs = [pair for file in files for pair in mixer.files[file]]
        abi_mix_check.check_files(mixer, self._pairs)
        result.files, result.file = files, files[0]
        self._look_for_others("file", set(mixer.files).difference(files), mixer.failing_objects)
        stage = "flag"
        try:
            flags = self._flags()
            stage = "line"
            if any(map(changes_text, flags)):
                self._lines(flags)
            if LEVEL in flags:
                self._cure(flags)
        except NoVerdictError as reason:
            result.notes.append(f"No {stage} is named, because {reason}")

    def _try(self, what: str, make: Callable[[], Objects], left: int = 0, runs: int | None = None) -> Verdict:
        builds = self._result.builds
        try:
            verdict = self._mixer.judge(make(), runs)
            if self._result.builds == builds:  # the same mix has been reported
                return verdict
        except DoesNotCompileError as error:
            verdict = Verdict("skip", str(error))
        self._workdir.step(what, {"good": "passes", "bad": "fails"}.get(verdict.word, verdict.detail), left)
        return verdict

    def _search(
        self, noun: str, items: Sequence[T], make: Callable[[frozenset[T]], Objects], likely: Sequence[Collection[T]]
    ) -> list[T]:
        """Lists the fewest items that, as in the failing cell, make the test fail.

        It raises unless that is confirmed. It searches the first group in `likely` with which the test fails, or else
        all items.
        """

        def attempt(chosen: frozenset[T], left: int = 0, runs: int | None = None) -> Verdict:
            what = f"{len(chosen)} of {count(len(items), noun)} as in {self._result.failing}"
            return self._try(f"confirming {what}" if runs else what, lambda: make(chosen), left, runs)

        def fails_with(group: Sequence[T]) -> bool:
            # One item leaves nothing to search, so the same build confirms it.
            runs = self._many_runs if len(group) == 1 else None
            return bool(group) and attempt(frozenset(group), halvings(len(group)), runs).word == "bad"

        groups = dict.fromkeys(tuple(filter(group.__contains__, items)) for group in [*likely, set(items)])
        if not (group := next(filter(fails_with, groups), None)):
            how = "fails only at times" if items and attempt(frozenset(items)).flaky else "does not fail"
            raise NoVerdictError(f"it {how} with every {noun} that differs.")
        found = frozenset(smallest(group, lambda chosen, left: attempt(chosen, left - 1).word == "bad"))
        self._confirm(noun, [item for item in items if item in found], attempt)
        return [item for item in items if item in found]

    def _confirm(self, noun: str, culprits: Sequence[T], attempt: Callable[..., Verdict]) -> None:
        found = frozenset(culprits)
        if attempt(found, runs=self._many_runs).word != "bad":
            raise NoVerdictError(f"the test is flaky: it fails only at times with {count(len(found), noun)} changed.")
        for item in culprits:
            verdict = attempt(found - {item}, runs=self._many_runs)
            if verdict.flaky or verdict.word == "bad" or (len(found) == 1 and verdict.word != "good"):
                raise NoVerdictError(f"it does not pass steadily without the {noun} that the search ended at.")

    def _look_for_others(self, noun: str, rest: Collection[T], make: Callable[[frozenset[T]], Objects]) -> None:
        if rest and self._try(f"all other {noun}s", lambda: make(frozenset(rest))).word == "bad":
            self._result.notes.append(f"Other {noun}s make it fail too. Bisect again once this is fixed.")

    def _compiled(self, command: Callable[[CommandPair], list[str]], applied: Collection[str]) -> Objects:
        def make(pair: CommandPair) -> Path:
            return self._mixer.compile(command(pair), pair.unit(applied).directory)

        made = self._workdir.pool.map(make, self._pairs)
        return {pair.failing.output: path for pair, path in zip(self._pairs, made, strict=True)}

    def _with_flags(self, applied: Collection[str], *more: str) -> Objects:
        return self._compiled(lambda pair: [*_command(pair, applied), *more, "-c"], applied)

    def _flags(self) -> list[str]:
        spelled = all_differences(self._pairs)
        found = self._search("flag", list(spelled), self._with_flags, self._suspects.flags())
        self._result.flags = [spelled[name] for name in found]
        # The level is the least telling of several, as many flags work only when the optimizer runs.
        self._result.flag = spelled[min(found, key=lambda name: name == LEVEL)]
        return found

    def _cure(self, flags: Collection[str]) -> None:
        if self._try("with fewer assumptions", lambda: self._with_flags(flags, *_CURES)).word != "good":
            return
        for cure, fault in _CURES.items():
            if self._try(f"with {cure}", partial(self._with_flags, flags, cure)).word == "good":
                self._result.notes.append(f"It passes again with {cure}, which points to {fault}.")
                return

    def _preprocessed(self, pair: CommandPair, applied: Collection[str]) -> str:
        made = self._mixer.compile([*_command(pair, applied), "-E"], pair.unit(applied).directory, ".txt")
        return os.fsdecode(made.read_bytes())

    def _splice(self, pair: CommandPair, flags: Collection[str]) -> Splice:
        if pair.failing.language not in _PREPROCESSED:
            raise NoVerdictError("only C and C++ files are taken apart.")
        # Both texts come from one compiler with one -O, since system headers follow those too.
        passing = self._preprocessed(pair, [name for name in flags if not changes_text(name)])
        failing = self._preprocessed(pair, flags)
        name = cache(lambda file: file if file.startswith("<") else self._mixer.name(pair.failing.directory / file))
        return Splice(passing, failing, name, lambda file: not file.startswith(("/", "<")))

    def _lines(self, flags: Collection[str]) -> None:
        mixer, result = self._mixer, self._result
        splices = dict(
            zip(self._pairs, self._workdir.pool.map(lambda pair: self._splice(pair, flags), self._pairs), strict=True)
        )

        def command(pair: CommandPair, sites: frozenset[Site]) -> list[str]:
            text = os.fsencode(splices[pair].text(sites))
            source = mixer.folder / f"{digest(text, 20)}-{digest(pair.failing.output)}"
            source = source.with_suffix(_PREPROCESSED[pair.failing.language or ""])
            source.write_bytes(text)
            options = (option for option in pair.options(flags) if option[0] not in _READ_BY_PREPROCESSOR)
            return [pair.compiler(flags), *words(options), "-c", str(source)]

        def make(sites: frozenset[Site]) -> Objects:
            return self._compiled(lambda pair: command(pair, sites), flags)

        def fails_somehow(sites: frozenset[Site], _left: int) -> bool:
            return self._try(f"{count(len(sites), 'line')} of those", lambda: make(sites)).test_failed

        sites = list(dict.fromkeys(site for each in splices.values() for site in each.sites()))
        found = self._search("line", sites, make, self._suspects.lines())
        if len(found) > 1 and not any(each.failing_has_more for each in splices.values()):
            # An assert that notices the missing side effect must go too before the symptom is the same. It is innocent.
            found = smallest(found, fails_somehow)
        result.lines = [self._line(site) for site in sorted(found)]
        result.file, result.line = result.lines[0].file, result.lines[0].line
        if "-DNDEBUG" in result.flags:
            these = "this line" if len(found) == 1 else "these lines together"
            result.notes.append(f"NDEBUG changes what the program does at {these}. Move side effects out of asserts.")
        self._look_for_others("line", set(sites).difference(found), make)

    def _line(self, site: Site) -> Line:
        workspace = self._mixer.failing.workspace
        text = read_text(workspace.root / site.file.replace(BUILD, str(workspace.build)))
        shown = slice(site.line - 1, site.line + 11)
        rest = "\n".join(text.split("\n")[shown])
        code = "\n".join(without_comments(text, strings=False).split("\n")[shown])
        opening = code.partition("\n")[0].find("(")
        end = code.find("\n", closing(code, opening) if opening >= 0 else 0)
        return Line(site.file, site.line, clipped(" ".join(rest[: end if end >= 0 else None].split()), 200))


def _command(pair: CommandPair, applied: Collection[str]) -> list[str]:
    return [pair.compiler(applied), *words(pair.options(applied)), str(pair.unit(applied).file)]
