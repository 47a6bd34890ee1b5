from __future__ import annotations

import io

import pytest
from rich.console import Console
from sample_reports import cell, finding, hostile, large, report, typical

from orchestrator.reports import terminal
from orchestrator.results.model import Location, Table
from orchestrator.results.report import Report


def screen(shown: Report, width: int = 80, color: bool = False) -> str:
    file = io.StringIO()
    terminal.show(shown, Console(file=file, width=width, color_system="standard" if color else None, no_color=False))
    return file.getvalue()


def test_the_screen_tells_the_whole_story_in_order() -> None:
    text = screen(typical())
    story = [
        "41 passed, 1 failed, 2 crashed",
        "asserts live in 21 of 51 files",
        "160 of 408 compilations shared",
        "error  assertion  9f2c41d7  NEW",
        "include/grid.hpp:8\n    | assert(sizeof...(Index) == rank);",
        "when       asserts=on\n  also fits  optimized=off",
        "-DNDEBUG where it passes",
        "buildparity bisect",
        "compile  3 sites",
        "src/depth.cpp:12  c0ffee02",
        "frozen until 3.0",
        "* int epoch",
        "remedy",
        "not a difference",
        "solver.cg times out",
        "off      check  no-op",
        "nvcc is not on PATH",
    ]
    places = [text.index(part) for part in story]
    assert places == sorted(places)
    assert text.endswith("\nFAIL: 5 errors, 1 known finding in 8 cells (1 new, 1 fixed)\n")


def test_only_commands_run_past_eighty_columns() -> None:
    assert [line.split()[0] for line in screen(typical()).splitlines() if len(line) > 80] == ["reproduce"]


def test_a_table_wraps_its_last_column() -> None:
    table = Table(title="Policy", columns=["backend", "cells"], rows=[["cpu", "RelWithAsserts-abi_on, " * 3 + "Debug"]])
    assert "RelWithAsserts-abi_on,\n             RelWithAsserts-abi_on, Debug\n" in screen(
        report([], [finding("1", tables=[table])])
    )


def test_a_wide_terminal_has_one_line_a_cell() -> None:
    assert screen(typical(), 140).splitlines()[1].split("  ")[0] == "Release-abi_off"
    assert "asserts live in 0 of 51 files" in screen(typical(), 140).splitlines()[1]


@pytest.mark.parametrize("width", [10, 80])
def test_places_and_commands_stay_whole(width: int) -> None:
    place, command = Location(file="a folder-name/" * 20 + "x.c", line=7), "buildparity run" + " --cell X" * 30
    text = screen(report([], [finding("1", location=place, reproduce=command)]), width)
    assert str(place) in text
    assert command in text


def test_color_is_only_decoration() -> None:
    assert "\x1b[1;31mFAIL" in screen(typical(), color=True)
    assert "\x1b" not in screen(typical())


@pytest.mark.parametrize("width", [40, 47, 80])
def test_users_text_stays_text(width: int) -> None:
    text = screen(hostile(), width)
    assert "[bold red]markup[/]" in text
    assert "##[" not in text
    assert all(line.isprintable() and not line.lstrip().startswith("::") for line in text.split("\n"))


def test_an_ascii_log_gets_escapes() -> None:
    file = io.TextIOWrapper(raw := io.BytesIO(), encoding="ascii")
    terminal.show_findings([finding("1", title="größe")], Console(file=file))
    assert rb"gr\xf6\xdfe" in raw.getvalue()


def test_long_lists_are_cut() -> None:
    assert "and 992 more" in " ".join(screen(large(1000, findings=1)).split())
    assert "910 more findings in report.json" in screen(large(1000, findings=1000))


def test_a_run_with_no_verdict_says_why() -> None:
    text = screen(report([cell("A"), cell("B", status="missing")], [], verdict="incomplete", problems=["B is lost"]))
    assert text.endswith("  - B is lost\n\nNO VERDICT: no findings in 2 cells, 1 of them missing\n")
