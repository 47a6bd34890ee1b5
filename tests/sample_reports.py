"""Reports for the tests of reports and history: a believable one, one full of hostile text, and a large one."""

from __future__ import annotations

from typing import Any

from orchestrator.results.asserts import AssertCounts, AssertRow
from orchestrator.results.fixes import Edit, Fix
from orchestrator.results.model import Compiled, Excerpt, Location, ReportSection, Table
from orchestrator.results.report import CellSummary, Finding, Flags, MacroRow, PastRun, Report, Sighting

BUILD_TYPES = {"Release": "-O3", "RelWithDebInfo": "-O2", "RelWithAsserts": "-O2", "Debug": "-O0"}
HOSTILE = [
    "</script><script>document.title='run'</script>",
    "<img src=https://example.invalid/x onerror=\"document.title='run'\">",
    "::error::injected",
    "a\n  ::add-mask::b\r::warning::c",
    "x ##[error]old style",
    "[bold red]markup[/] [link](https://example.invalid) **bold** _it_ | ``` `",
    "\x1b[31mred\x1b]0;title\x07\x00\x85\u2028\u202e\udcff ]]> &amp; 100%0A",
]


def cell(name: str, tests: dict[str, Any] | None = None, **fields: Any) -> CellSummary:
    return CellSummary(**{"id": name, "settings": {}, "status": "passed", "tests": tests or {}, **fields})


def finding(name: str, affected: dict[str, list[str]] | None = None, **fields: Any) -> Finding:
    affected = affected or {}
    tests = sorted({test for tests in affected.values() for test in tests})
    defaults = {"kind": "test", "severity": "error", "title": f"title of {name}", "failing": list(affected)}
    return Finding(**{"id": name, "affected": affected, "tests": tests, **defaults, **fields})


def report(cells: list[CellSummary], findings: list[Finding], **fields: Any) -> Report:
    verdict = "fail" if any(each.severity == "error" and not each.known for each in findings) else "pass"
    return Report(**{"verdict": verdict, "cells": cells, "findings": findings, **fields})


def _typical_cell(build_type: str, abi: str) -> CellSummary:
    asserts = build_type in ("RelWithAsserts", "Debug")
    tests = {f"grid.case{number}": "passed" for number in range(40)} | {"io.locale": "failed"}
    tests |= dict.fromkeys(["blur.rank3", "blur.edges"], "crashed" if asserts else "passed")
    tests |= {"death.bounds": "passed"} if asserts else {}
    return cell(
        f"{build_type}-abi_{abi}",
        tests,
        settings={"build_type": build_type, "abi_checks": abi, "asserts": "on" if asserts else "off"},
        status="failed",
        seconds=12.0 + 3 * len(build_type) + (abi == "on"),
        compiled=Compiled(
            optimization=BUILD_TYPES[build_type], files=51, asserts_live=21 * asserts, compilations=51, shared=20
        ),
    )


def typical() -> Report:
    cells = [_typical_cell(build_type, abi) for build_type in BUILD_TYPES for abi in ("off", "on")]
    on, off = ([each.id for each in cells if each.settings["asserts"] == value] for value in ("on", "off"))
    assertion = finding(
        "9f2c41d7",
        {name: ["blur.edges", "blur.rank3"] for name in on},
        kind="assertion",
        status="new",
        title="Assertion `sizeof...(Index) == rank' fails",
        location=Location(file="include/grid.hpp", line=8),
        excerpt=Excerpt(first_line=7, lines=["T& at(Index... i) {", "  assert(sizeof...(Index) == rank);", "}"]),
        output="blur: include/grid.hpp:8: Assertion `sizeof...(Index) == rank' failed.",
        passing=off,
        when=[{"asserts": "on"}],
        also_fits=[[{"optimized": "off"}]],
        flags=Flags(passing=["-DNDEBUG"]),
        reproduce="buildparity run --cell RelWithAsserts-abi_off --tests '^(blur\\.edges|blur\\.rank3)$'",
        next_steps=["buildparity bisect 9f2c41d7 --good 41d07be2a9"],
        last_good=Sighting(commit="41d07be2a9" * 4, date="2026-03-13T03:17:00+00:00"),
    )
    unused = [
        finding(
            f"c0ffee0{number}",
            {name: [] for name in off},
            kind="compile",
            status="persisting",
            title=f"unused parameter '{name}' [-Werror=unused-parameter]",
            location=Location(file=f"src/{name}.cpp", line=10 + number),
            excerpt=Excerpt(first_line=10 + number, lines=[f"void check(int {name}) {{"]),
            when=[{"asserts": "off"}],
        )
        for number, name in enumerate(["width", "height", "depth"])
    ]
    layout = finding(
        "5be1a003",
        {name: [] for name in on},
        kind="layout",
        known=True,
        status="persisting",
        reasons=["frozen until 3.0"],
        title="grid::Cursor changes its layout with NDEBUG",
        location=Location(file="include/cursor.hpp", line=21),
        when=[{"asserts": "on"}],
        details=["Contained in grid::View."],
        tables=[
            Table(
                title="grid::Cursor",
                columns=["member", "asserts on", "NDEBUG"],
                rows=[["float* at", "0", "0"], ["int epoch", "8", "-"], ["size", "16", "8"]],
                marked=[1, 2],
            )
        ],
        remedy="Tie the member to a configure-time switch in a generated header.",
        first_seen=Sighting(commit="77aa01c3de" * 4, date="2026-03-01T03:17:00+00:00"),
    )
    everywhere = finding(
        "0ddba115", {each.id: ["io.locale"] for each in cells}, kind="fails-everywhere", title="io.locale fails"
    )
    macros = [
        MacroRow(
            name="KERNEL_CHECK",
            settings={**each.settings, "backend": backend},
            behavior="check" if backend == "cpu" or each.id in on else "no-op",
        )
        for each in cells
        for backend in ("cpu", "hip")
    ]
    history = [
        PastRun(date=f"2026-03-{day:02}T03:17:00+00:00", verdict="fail", errors=day // 3, warnings=day % 2, known=1)
        for day in range(1, 15)
    ]
    return report(
        cells,
        [assertion, *unused, everywhere, layout],
        project="grid",
        version="1.0.0",
        date="2026-03-14T03:17:00.000001+00:00",
        commit="e83c516331" * 4,
        fixed=[finding("f17ed000", {on[0]: ["solver.cg"]}, status="fixed", title="solver.cg times out")],
        macros=macros,
        notes=["cuda was not checked, because nvcc is not on PATH."],
        history=history,
        cheapest_cells=["Release-abi_off", "Debug-abi_off"],
    )


def hostile() -> Report:
    """Each hostile string in each place that takes users' text."""
    findings = [
        finding(
            f"{number:08}",
            {"A": [text]},
            status="new",
            known=number == 0,
            title=text,
            location=Location(file=text, line=1),
            excerpt=Excerpt(first_line=number % 2 + 1, lines=[text]),
            when=[{"backend": text}],
            flags=Flags(failing=[text]),
            tables=[Table(title=text, columns=[text], rows=[[text], [text]], marked=[1])],
            fix=Fix(
                file=text,
                summary=text,
                preview=text,
                skipped=text,
                edits=[Edit(line=1, column=1, end_line=1, end_column=1, text=text)] * (number % 2),
            ),
            **dict.fromkeys(["output", "remedy", "reproduce"], text),
            **{name: [text] for name in ("details", "reasons", "next_steps")},
        )
        for number, text in enumerate(HOSTILE)
    ]
    cells = [
        cell("A", dict.fromkeys(HOSTILE, "failed"), status="failed"),
        cell(HOSTILE[2], dict.fromkeys(HOSTILE, "passed")),
    ]
    macros = [MacroRow(name=text, settings={"backend": text}, behavior="check") for text in HOSTILE]
    return report(
        cells,
        findings,
        verdict="incomplete",
        project=HOSTILE[0],
        notes=HOSTILE,
        problems=HOSTILE,
        fixed=findings,
        macros=macros,
        sections=[ReportSection(title=each.title, tables=each.tables, legend=each.title) for each in findings],
    )


def large(tests: int, findings: int) -> Report:
    """Sixteen cells, in eight of which the same 1,000 tests fail."""
    names = [f"llvm :: Transforms/InstCombine/a-rather-long-test-name-{number}.ll" for number in range(tests)]
    healthy = dict.fromkeys(names, "passed")
    broken = healthy | dict.fromkeys(names[:1000], "failed")
    cells = [cell(f"Debug-variant_{n}", broken if n % 2 else healthy, seconds=60 + n) for n in range(16)]
    return report(
        cells,
        [
            finding(
                f"{number:08x}",
                {each.id: names[number:1000:findings] for each in cells[1::2]},
                kind="assertion",
                title=f"Assertion `index < {number}' fails",
                location=Location(file=f"lib/file{number}.cpp", line=5),
                excerpt=Excerpt(first_line=1, lines=["  const auto& value = values[index] + offsets[index];"] * 9),
                output="a line of <output> & more, ✕\n" * 300,
                reproduce=f"buildparity run --cell Debug-variant_1 --tests '{names[number]}'",
            )
            for number in range(findings)
        ],
    )


def with_asserts(number: int, lines_a_file: int = 25) -> Report:
    """The typical report with that many asserts, and their trend. Of ten, one is dropped and two are unreached."""
    sample = typical()
    live = [each.id for each in sample.cells if each.settings["asserts"] == "on"]
    sample.asserts = [
        AssertRow(
            file=f"lib/part{n // lines_a_file % 20}/file{n // lines_a_file}.cpp",
            line=10 + 7 * (n % lines_a_file),
            expression=f'index{n} < rows.size() && "the row is out of range"',
            live=live[: 4 if n % 3 else 1] if n % 10 else [],
            reached=n % 10 > 2 if n % 10 else None,
            effect="changes-state" if n % 1000 == 7 else "none",
        )
        for n in range(number)
    ]
    sample.history = [
        run.model_copy(update={"asserts": AssertCounts.of(sample.asserts[: number - age * (number // 40)])})
        for age, run in reversed(list(enumerate(reversed(sample.history))))
    ]
    return sample
