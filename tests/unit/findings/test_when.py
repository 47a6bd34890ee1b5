import itertools
import random

from hypothesis import given
from hypothesis import strategies as st

from orchestrator.findings.when import MAX_ALTERNATIVES, explain
from orchestrator.matrix.config import Spec
from orchestrator.matrix.expand import expand

CELLS = {cell.id: cell.settings for cell in expand(Spec(abi_checks={"define": "A"}))}


def holds(selectors, cell):
    return any(selector.items() <= cell.items() for selector in selectors)


def as_set(selectors):
    return frozenset(frozenset(selector.items()) for selector in selectors)


def brute_force(failing, passing):
    every = {part for cell in failing for size in range(1, 5) for part in itertools.combinations(cell.items(), size)}
    usable = [dict(part) for part in every if not any(holds([dict(part)], cell) for cell in passing)]
    for count in itertools.count(1):
        lists = [found for found in itertools.combinations(usable, count) if all(holds(found, c) for c in failing)]
        if lists:
            fewest = min(sum(map(len, found)) for found in lists)
            return {as_set(found) for found in lists if sum(map(len, found)) == fewest}
    raise AssertionError


@given(st.lists(st.sampled_from("fp-"), min_size=8, max_size=8).filter(lambda marks: {"f", "p"} <= set(marks)))
def test_against_brute_force(marks):
    failing, passing = ([c for c, mark in zip(CELLS.values(), marks, strict=True) if mark == m] for m in "fp")
    found, expected = [as_set(selectors) for selectors in explain(failing, passing)], brute_force(failing, passing)
    assert set(found) <= expected
    assert len(set(found)) == min(len(expected), MAX_ALTERNATIVES + 1)


def test_ties_go_to_asserts_then_optimized_then_axes_then_build_type():
    found = explain([CELLS["Debug-abi_on"]], [CELLS["Release-abi_off"]])
    assert found == [[{"asserts": "on"}], [{"optimized": "off"}], [{"abi_checks": "on"}], [{"build_type": "Debug"}]]


def test_nothing_explains_a_failure_in_every_cell():
    assert explain(list(CELLS.values()), []) == []


def test_256_cells_with_and_without_a_pattern():
    axes = {name: {"a": {}, "b": {}} for name in "uvwx"} | {"y": {value: {} for value in "abcd"}}
    cells = [cell.settings for cell in expand(Spec(axes=axes))]
    pattern = [{"asserts": "on", "u": "a"}, {"v": "b", "x": "a", "y": "c"}]
    chance = random.Random(1)

    def explained(fails):
        failing, passing = ([cell for cell, f in zip(cells, fails, strict=True) if f == side] for side in (True, False))
        return explain(failing, passing)[0]

    assert explained([holds(pattern, cell) for cell in cells]) == pattern
    fails = [chance.random() < 0.5 for _ in cells]
    when = explained(fails)
    assert [holds(when, cell) for cell in cells] == fails
