"""Folding, pivoting and wording: the decisions that all reports share."""

from __future__ import annotations

import itertools
import random
from typing import Any

import pytest
from sample_reports import cell, finding, report, typical

from orchestrator.reports import folding, tables, verdict, wording
from orchestrator.results.model import Location, Table
from orchestrator.results.report import Finding, MacroRow


def sites(*titles: str) -> list[Finding]:
    return [
        finding(str(line), {"A": [f"t{line}"]}, title=title, location=Location(file="a.c", line=line))
        for line, title in enumerate(titles, 1)
    ]


@pytest.mark.parametrize(
    ("titles", "title"),
    [
        ([f"unused variable \u2018{name}\u2019" for name in "abc"], "unused variable '...'"),
        ([f"can't find '{name}' here" for name in "abc"], "can't find '...' here"),
        (["a [-Werror=unused]", "b [-Werror,-Wunused]", "c [-Wunused]"], "-Wunused"),
        (["the same"] * 3, "the same"),
    ],
)
def test_sites_with_one_diagnostic_fold(titles: list[str], title: str) -> None:
    (block,) = folding.fold(sites(*titles))
    assert (block.lead.title, block.lead.tests, len(block.sites)) == (title, ["t1", "t2", "t3"], 3)


def test_different_assertions_do_not_fold() -> None:
    assert len(folding.fold(sites(*(f"Assertion `n < {n}' fails" for n in range(3))))) == 3


@pytest.mark.parametrize(
    "change", [{"when": [{"asserts": "on"}]}, {"known": True}, {"status": "new"}, {"kind": "link"}, {"location": None}]
)
def test_a_site_that_differs_stays_out_of_the_fold(change: dict[str, Any]) -> None:
    findings = sites(*["same"] * 4)
    findings[1] = Finding.model_validate(findings[1].model_dump() | change)
    assert [[each.id for each in block.findings] for block in folding.fold(findings)] == [["1", "3", "4"], ["2"]]


def test_a_macro_table_keeps_only_the_settings_that_matter() -> None:
    (table,) = tables.macro_tables(typical().macros)
    assert table.columns == ["asserts", "cpu", "hip"]
    assert table.rows == [["off", "check", "no-op"], ["on", "check", "check"]]


@pytest.mark.parametrize("seed", range(30))
def test_a_macro_table_gives_back_every_behavior(seed: int) -> None:
    rng = random.Random(seed)
    names = ["backend", "asserts", "build_type", "SWITCH"]
    deciding = rng.sample(names, rng.randint(0, 4))
    truth: dict[tuple[str, ...], Any] = {}
    rows = []
    for values in itertools.product(["x", "y"], repeat=4):
        settings = dict(zip(names, values, strict=True))
        behavior = truth.setdefault(tuple(settings[name] for name in deciding), rng.choice(["check", "no-op"]))
        rows.append(MacroRow(name="M", settings=settings, behavior=behavior))
    (table,) = tables.macro_tables(rows)
    assert set(table.columns) <= {*deciding, "asserts", "x", "y"}
    lines = [dict(zip(table.columns, line, strict=True)) for line in table.rows]
    for row in rows:
        fitting = [
            line
            for line in lines
            if all(value in line.get(name, value).split(", ") for name, value in row.settings.items())
        ]
        assert [line[row.settings["backend"]] for line in fitting] == [row.behavior]


def test_the_grid_has_build_types_across_and_gaps_for_excluded_cells() -> None:
    columns, rows = tables.cell_grid(typical().cells[:3])
    assert columns == ["Release", "RelWithDebInfo"]
    assert [each and each.id for each in rows["abi_checks=on"]] == ["Release-abi_on", None]
    assert tables.cell_grid([cell("A"), cell("B")]) == ([], {})


def test_a_macro_table_claims_only_the_settings_that_were_probed() -> None:
    rows = [row for row in typical().macros if row.settings["build_type"] == "Release"]
    (table,) = tables.macro_tables(rows)
    assert (table.columns, table.rows) == (["asserts", "cpu", "hip"], [["off", "check", "no-op"]])
    assert tables.macro_tables(rows, is_partial=True)[0].rows == [["Release", "off, on", "off", "check", "no-op"]]


def test_a_cut_table_keeps_its_marked_rows() -> None:
    table = Table(title="", columns=["n"], rows=[[str(n)] for n in range(9)], marked=[7])
    assert tables.rows_to_show(table, 2) == [(["0"], False), (["7"], True)]


@pytest.mark.parametrize(
    ("findings", "headline"),
    [
        ([], "Parity across 2 cells"),
        ([finding("1", severity="note")], "Parity across 2 cells"),
        ([finding("1", known=True), finding("2", severity="warning")], "Passed, with 1 known finding and 1 warning"),
        ([finding("1", kind="a kind from the future")], "No parity: 1 error"),
        ([finding("1", kind="fails-everywhere")], "The cells agree, but tests fail in all of them"),
    ],
)
def test_the_headline_claims_no_more_than_is_true(findings: list[Finding], headline: str) -> None:
    assert verdict.headline(report([cell("A"), cell("B")], findings)) == headline


def test_conditions_and_times_read_plainly() -> None:
    assert wording.condition([{"a": "1", "b": "2"}, {"c": "3"}]) == "(a=1 and b=2) or c=3"
    assert [wording.duration(time) for time in (0, 1.26, 59.96, 3700)] == ["", "1.3s", "1m00s", "1h01m"]
