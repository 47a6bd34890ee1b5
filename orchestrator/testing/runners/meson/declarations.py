"""The tests that a Meson tree declares, with the names that reports and Meson's versions give them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.building.meson import introspection
from orchestrator.testing.cases import distinct


@dataclass(frozen=True, eq=False)
class DeclaredTest:
    """One call of `test()`."""

    name: str
    """As reports have it, the same with every version of Meson."""
    own_name: str
    project: str
    suites: tuple[str, ...]
    command: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    folder: Path | None = None
    depends: tuple[str, ...] = ()
    """The files that must be built first."""
    timeout: float = 0
    """0 where it has none."""
    protocol: str = "exitcode"

    @property
    def printed_names(self) -> set[str]:
        """Meson's versions differ, and older ones leave out the project where all tests are in one suite."""
        suites, name = "+".join(self.suites), self.own_name
        if suites:
            return {name, f"{self.project}:{suites} / {name}", f"{suites} - {self.project}:{name}"}
        return {name, f"{self.project} / {name}", f"{self.project}:{name}"}

    @property
    def selectors(self) -> set[str]:
        """The values of `--suite` that name its suites in full."""
        return {f"{self.project}:{suite}" for suite in self.suites} or {self.project}

    def is_in(self, selector: str) -> bool:
        return selector in (*self.selectors, self.project, *self.suites)


def _suites(entry: introspection.Entry) -> tuple[str, ...]:
    return tuple(filter(None, (suite.partition(":")[2] for suite in entry["suite"])))


def _project(entry: introspection.Entry) -> str:
    return str(entry["suite"][0]).partition(":")[0] if entry["suite"] else ""


def report_names(entries: Sequence[introspection.Entry], main_project: str) -> list[str]:
    """`name`, `suite / name` or `subproject:suite / name`."""
    main = re.sub("[ :]", "_", main_project)
    names = []
    for entry in entries:
        subproject = "" if _project(entry) == main else _project(entry)
        place = ":".join(filter(None, [subproject, "+".join(_suites(entry))]))
        names.append(f"{place} / {entry['name']}" if place else entry["name"])
    return distinct(names)


def declared_tests(build: Path) -> list[DeclaredTest]:
    """In the order in which Meson starts them."""
    entries = introspection.entries(build, "tests")
    targets = (target for target in introspection.entries(build, "targets") if target["type"] not in ("run", "alias"))
    outputs = {target["id"]: introspection.outputs(build, target) for target in targets}
    return [
        DeclaredTest(
            name=name,
            own_name=entry["name"],
            project=_project(entry),
            suites=_suites(entry),
            command=tuple(entry["cmd"]),
            env=entry["env"],
            folder=Path(entry["workdir"]) if entry["workdir"] else None,
            depends=tuple(output for target in entry["depends"] for output in outputs.get(target, ())),
            timeout=max(entry["timeout"] or 0, 0),
            protocol=entry["protocol"],
        )
        for name, entry in zip(report_names(entries, introspection.project_name(build)), entries, strict=True)
    ]
