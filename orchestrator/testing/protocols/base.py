"""What a protocol does, and what it gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from orchestrator.diagnostics.logs import OutputBuffer, shorten
from orchestrator.results.model import Outcome
from orchestrator.testing.cases import Case, kept_output


@dataclass
class Reading:
    """What the output of one run says."""

    cases: list[Case] = field(default_factory=list)
    """The tests that it names. If the run did not finish, a last one that `crashed` is what ended it."""
    finished: bool = False
    rest: str = ""
    """The output that belongs to no test."""
    total: int | None = None
    """How many tests ran, where the output names only those that did not pass."""
    has_expected_failures: bool = False
    """Some of its failures are expected, and it does not say which."""
    fault: str = ""
    """Why the run failed, apart from its tests."""
    has_lost_tests: bool = False
    """It finished, but a failure made it skip tests."""
    may_have_finished: bool = False
    """It lacks only a summary, which the project may have switched off."""


class Text(OutputBuffer):
    """Collects the lines of one test, or those between tests."""

    def as_case(self, name: str, outcome: Outcome) -> Case:
        return Case(name, outcome, kept_output(outcome, self.take()))

    def condensed(self) -> str:
        return shorten(self.take())


class Protocol(ABC):
    """One framework's or harness's ways. By default it can only be read."""

    markers: ClassVar[tuple[bytes, ...]]
    """Each output that follows it holds one of these."""
    signatures: ClassVar[tuple[bytes, ...]] = ()
    """Each program that is linked with the framework holds one of these."""
    is_harness: ClassVar[bool] = False
    """Its tests are programs of their own, and it goes on when one of them fails."""
    lists_on_stderr: ClassVar[bool] = False
    overrules_status: ClassVar[bool] = False
    """A test that it reports as failed counts so even if the program exits with 0."""

    @abstractmethod
    def read(self, lines: Iterable[str]) -> Reading | None:
        """Returns what the output says. None if it does not follow this protocol."""

    def listings(self, args: Sequence[str]) -> list[list[str]]:
        """Returns the arguments that list the tests which `args` run, for each version of the framework."""
        return []

    def read_listing(self, text: str, args: Sequence[str]) -> list[str]:
        return []

    def select(self, args: Sequence[str], names: Sequence[str]) -> list[str] | None:
        """Returns the arguments that run just these tests. None where there are none."""
        return None

    def with_summary(self, args: Sequence[str]) -> list[str]:
        """Returns the arguments with which a program prints its summary, whatever `args` say."""
        return list(args)

    def skips_after_failure(self, args: Sequence[str], env: Mapping[str, str], ask: Callable[[list[str]], str]) -> bool:
        """Returns whether a failure may make the program skip tests. `ask` gives its output for some arguments."""
        return False

    def with_listing(self, reading: Reading, listed: Sequence[str]) -> Reading:
        """Returns the reading with what only the list of tests can add."""
        return reading


def without_options(args: Sequence[str], *starts: str) -> list[str]:
    return [word for word in args if not word.startswith(starts)]


def without_pairs(args: Sequence[str], *options: str) -> list[str]:
    """Returns the arguments without these options, each of which has its value in the next word."""
    return [word for before, word in zip(["", *args], args, strict=False) if not {before, word} & set(options)]
