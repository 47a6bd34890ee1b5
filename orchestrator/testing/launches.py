"""How a test's command is started, so that it can be started again without its runner."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.toolchain.elf import is_elf

_ASSIGNMENT = re.compile(r"\w+=")


@dataclass(frozen=True)
class Launch:
    """One test's command."""

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str | None] = field(default_factory=dict)
    """What it changes in the suite's environment. None takes a variable out."""
    limit: float = 0
    """Its own time limit, if it has one."""
    setup: Sequence[Launch] = ()
    cleanup: Sequence[Launch] = ()
    """The commands of its fixtures."""
    emulator: Sequence[str] = ()
    """The words that go before `argv`, where its program is one for another machine."""

    @property
    def command(self) -> list[str]:
        return [*self.emulator, *self.argv]

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        return {name: value for name, value in {**base, **self.env}.items() if value is not None}

    def with_args(self, args: Sequence[str]) -> Launch:
        return replace(self, argv=[self.argv[0], *args])

    def unwrapped(self) -> Launch:
        """The same launch without `env NAME=VALUE` or `cmake -E env NAME=VALUE` in front."""
        words, variables = [Path(self.argv[0]).name, *self.argv[1:]], dict(self.env)
        start = 1 if words[0] == "env" else 3 if words[:3] == ["cmake", "-E", "env"] else 0
        rest = list(self.argv[start:])
        while start and rest and (_ASSIGNMENT.match(rest[0]) or rest[0] == "--"):
            name, is_assignment, value = rest.pop(0).partition("=")
            if is_assignment:
                variables[name] = value
        return replace(self, argv=rest, env=variables) if rest and not rest[0].startswith("-") else self

    def program_in(self, tree: Path) -> Path | None:
        """The program that it starts, if that is a compiled one of this build tree, which takes its arguments."""
        path = (self.cwd / self.argv[0]).resolve()
        is_own = "/" in self.argv[0] and path.is_relative_to(tree.resolve()) and path.is_file()
        return path if is_own and is_elf(path) else None
