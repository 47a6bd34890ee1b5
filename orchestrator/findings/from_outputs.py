"""Findings for what tests produce: one for each way in which the cells divide."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from orchestrator.findings.drafts import Draft, Judgement
from orchestrator.results.model import CellResult, Gap
from orchestrator.results.produced import LINES_VARY, ORDER_VARIES, VARIES, Produced, words
from orchestrator.text import clipped

_LINES_SHOWN, _SUBJECTS_SHOWN, _LONGEST_LINE = 3, 5, 200


@dataclass(frozen=True)
class Difference:
    """Where two texts first differ."""

    line: int = 0
    """0 if that is past what the results hold."""
    one: Sequence[str] = ()
    other: Sequence[str] = ()
    """A few lines of each from there on."""
    is_certain: bool = True


def _is_same_word(one: str, other: str, tolerance: float) -> bool:
    if one == other or VARIES in (one, other):
        return True
    try:
        return bool(tolerance) and math.isclose(float(one.rstrip(".")), float(other.rstrip(".")), rel_tol=tolerance)
    except ValueError:
        return False


def _is_same_line(one: str, other: str, tolerance: float) -> bool:
    if one == other or VARIES in (one, other):
        return LINES_VARY not in (one, other) or one == other
    # Padding follows the width of a number that is left out.
    is_padded = bool(tolerance) or VARIES in one or VARIES in other
    mine, theirs = (words(" ".join(line.split()) if is_padded else line) for line in (one, other))
    return len(mine) == len(theirs) and all(_is_same_word(*pair, tolerance) for pair in zip(mine, theirs, strict=True))


def _common_start(mine: Sequence[str], theirs: Sequence[str], tolerance: float) -> int:
    """Counts the leading lines that two texts have in common."""
    pairs = zip(mine, theirs, strict=False)
    return sum(1 for _ in takewhile(lambda pair: _is_same_line(*pair, tolerance), pairs))


def _first_difference(mine: Sequence[str], theirs: Sequence[str], tolerance: float) -> tuple[int, int] | None:
    """Returns the index in each text at which they differ. Varying lines in one match any lines of the other."""
    start = _common_start(mine, theirs, tolerance)
    if start == len(mine) == len(theirs):
        return None
    if LINES_VARY not in [*mine[start : start + 1], *theirs[start : start + 1]]:
        return start, start
    # From here on the two may have different holes, so only their ends line up.
    end = _common_start(mine[start:][::-1], theirs[start:][::-1], tolerance)
    last = [*mine[start : len(mine) - end][-1:], *theirs[start : len(theirs) - end][-1:]]
    return None if LINES_VARY in last else (max(len(mine) - end - 1, start), max(len(theirs) - end - 1, start))


def _comparable_lines(one: Produced, other: Produced) -> tuple[list[str], list[str]]:
    """Returns the lines of both texts: cut to what both results hold, or sorted if their order varies."""
    mine, theirs = one.text.split("\n"), other.text.split("\n")
    if not (one.is_whole and other.is_whole):
        known = min(len(each.text.split("\n")) if each.text else 0 for each in (one, other) if not each.is_whole)
        return mine[:known], theirs[:known]
    if ORDER_VARIES in (mine[0], theirs[0]):
        mine, theirs = (sorted(line for line in lines if line != ORDER_VARIES) for lines in (mine, theirs))
    return mine, theirs


def _hashes_prove_difference(one: Produced, other: Produced) -> bool:
    """Returns whether two texts with different hashes must differ in something that counts."""
    if one.varies or other.varies:
        return False
    return not one.tolerance or (bool(one.shape and other.shape) and one.shape != other.shape)


def _first_missing(mine: Sequence[str], theirs: Sequence[str], tolerance: float) -> int | None:
    """Returns the index of the first steady line that the other text does not have in its turn."""
    left = iter(theirs)
    steady = ((index, line) for index, line in enumerate(mine) if line != LINES_VARY)
    return next(
        (index for index, line in steady if not any(_is_same_line(line, each, tolerance) for each in left)), None
    )


def _difference_between_holes(mine: Sequence[str], theirs: Sequence[str], tolerance: float) -> Difference | None:
    """Compares the lines between blocks that vary. If both texts have such blocks, a missing line may be in one."""
    pairs = [(one, other) for one, other in ((mine, theirs), (theirs, mine)) if LINES_VARY in one]
    missing = [index for one, other in pairs if (index := _first_missing(one, other, tolerance)) is not None]
    if not pairs or len(missing) < len(pairs):
        return None
    shown = slice(missing[0], missing[0] + _LINES_SHOWN)
    return Difference(missing[0] + 1, mine[shown], theirs[shown], is_certain=len(pairs) == 1)


def difference(one: Produced, other: Produced) -> Difference | None:
    """Returns where two outputs first differ, or None if they count as the same."""
    if one.digest == other.digest:
        return None
    mine, theirs = _comparable_lines(one, other)
    if found := _first_difference(mine, theirs, one.tolerance):
        return Difference(found[0] + 1, mine[found[0] :][:_LINES_SHOWN], theirs[found[1] :][:_LINES_SHOWN])
    if one.is_whole and other.is_whole:
        return _difference_between_holes(mine, theirs, one.tolerance)
    return Difference(is_certain=_hashes_prove_difference(one, other))


class _Subject(NamedTuple):
    """A test or a file that differs, with one cell of each side."""

    name: str
    is_file: bool
    passing: str
    failing: str
    difference: Difference | None
    """None for a file that one of the two lacks."""
    lacking: str = ""


def _details(subject: _Subject) -> list[str]:
    found = subject.difference
    if not found:
        return [f"{subject.name} is not written in {subject.lacking}"]
    if not found.line:
        return [f"{subject.name} differs past the part that the results hold. Each cell's logs/produced has all of it."]
    lines = [f"{subject.name} differs at line {found.line}:"]
    for cell, shown in ((subject.passing, found.one), (subject.failing, found.other)):
        text = " | ".join(clipped(line, _LONGEST_LINE) for line in shown if line)
        lines.append(f"{cell}: {text or '(nothing more)'}")
    return lines


def _draft(passing: Sequence[str], failing: Sequence[str], subjects: Sequence[_Subject]) -> Draft:
    first = subjects[0]
    if len(subjects) > 1:
        heading = f"{len(subjects)} outputs differ between cells"
    else:
        heading = f"The file {first.name} differs" if first.is_file else f"The output of {first.name} differs"
    affected = {cell: [subject.name for subject in subjects] for cell in failing}
    details = [line for subject in subjects[:_SUBJECTS_SHOWN] for line in _details(subject)]
    return Draft("output", (), heading, affected, list(passing), details=details)


_TOO_LONG = (
    "some outputs are too long for the results, and may differ only in what does not count",
    "Compare those cells on one machine, or put each cell's logs/produced folder into the output folder.",
)
_AMONG_VARYING_LINES = (
    "some outputs differ among lines that also vary between two runs of one cell",
    "Print the lines that vary to standard error.",
)
_OTHER_FAILURES = ("some files differ between cells in which different tests fail", "Mend those tests first.")


class _Version(NamedTuple):
    """What one cell has of one test's output or one file."""

    produced: Produced | None
    failures: str


def _compared(one: _Version, other: _Version) -> Difference | None:
    if one.produced and other.produced:
        return difference(one.produced, other.produced)
    return None if one.produced is other.produced else Difference()


def _sides(name: str, cells: dict[str, _Version], gaps: list[Gap]) -> list[list[str]]:
    """Groups the cells that agree with each other, and adds a gap where that cannot be told."""
    sides: list[list[str]] = []
    for cell, own in cells.items():
        uncertain = []
        for side in sides:
            other = cells[side[0]]
            if not (found := _compared(other, own)):
                side.append(cell)
                break
            if own.failures != other.failures or not found.is_certain:
                cause = _AMONG_VARYING_LINES if found.line else _TOO_LONG
                reason, remedy = _OTHER_FAILURES if own.failures != other.failures else cause
                uncertain.append(Gap(check="output", cells=[side[0], cell], reason=reason, remedy=remedy, tests=[name]))
        else:
            gaps += uncertain
            sides += [] if uncertain else [[cell]]
    return sides


def _by_subject(results: Sequence[CellResult]) -> dict[tuple[str, str, bool], dict[str, _Version]]:
    """Groups the outputs by suite, name and whether they are files.

    For a file, a cell that lacks it and has other files of that suite counts too.
    """
    found: dict[tuple[str, str, bool], dict[str, Produced]] = defaultdict(dict)
    with_files: dict[str, dict[str, str]] = defaultdict(dict)
    for result in results:
        for each in result.produced:
            found[each.suite, each.name, each.is_file][result.id] = each
            if each.is_file:
                with_files[each.suite][result.id] = each.failures
    versions = {}
    for (suite, name, is_file), cells in found.items():
        failures = with_files[suite] if is_file else dict.fromkeys(cells, "")
        versions[suite, name, is_file] = {cell: _Version(cells.get(cell), failures[cell]) for cell in failures}
    return versions


def judge_outputs(results: Sequence[CellResult]) -> Judgement:
    """Returns drafts and gaps for the outputs that differ between cells.

    The first cell and those that agree with it pass, so that an id does not depend on how many cells ran.
    """
    groups: dict[tuple[tuple[str, ...], tuple[str, ...]], list[_Subject]] = defaultdict(list)
    gaps: list[Gap] = []
    for (_, name, is_file), cells in _by_subject(results).items():
        passing, *others = _sides(name, cells, gaps)
        if failing := [cell for cell in cells if any(cell in side for side in others)]:
            one, other = cells[passing[0]].produced, cells[failing[0]].produced
            found = difference(one, other) if one and other else None
            subject = _Subject(name, is_file, passing[0], failing[0], found, failing[0] if one else passing[0])
            groups[tuple(passing), tuple(failing)].append(subject)
    return Judgement([_draft(*cells, subjects) for cells, subjects in groups.items()], gaps=gaps)
