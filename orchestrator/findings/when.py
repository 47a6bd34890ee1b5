"""The shortest explanation, in settings, of which cells fail and which pass.

Shortest means fewest selectors, then fewest entries. Sets of cells are bit masks.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from orchestrator.results.model import Settings

Entry = tuple[str, str]
Term = tuple[Entry, ...]

MAX_ALTERNATIVES = 8
# Past these the answer is still right, but may not be the shortest. Only failures with no pattern get there.
_TERM_BUDGET = 100_000
_COVER_BUDGET = 20_000


def _ranks(cells: Sequence[Settings]) -> dict[str, int]:
    keys = dict.fromkeys(key for cell in cells for key in cell)
    last = [key for key in ("build_type", "cell") if key in keys]
    first = [key for key in ("asserts", "optimized") if key in keys]
    return {key: rank for rank, key in enumerate(first + [key for key in keys if key not in first + last] + last)}


def _masks(cells: Sequence[Settings]) -> dict[Entry, int]:
    masks: dict[Entry, int] = {}
    for index, cell in enumerate(cells):
        for entry in cell.items():
            masks[entry] = masks.get(entry, 0) | 1 << index
    return masks


def _terms(failing: Sequence[Settings], passing: Sequence[Settings], ranks: dict[str, int]) -> dict[Term, int]:
    """Returns the selectors that hold in no passing cell and have no entry to spare, with the failing cells of each."""
    fails, passes = _masks(failing), _masks(passing)
    entries = sorted(fails, key=lambda entry: (ranks[entry[0]], entry[1]))
    found: dict[Term, int] = {}
    level: dict[Term, tuple[int, int]] = {(): ((1 << len(failing)) - 1, (1 << len(passing)) - 1)}
    steps = 0
    while level and steps < _TERM_BUDGET:
        longer = {}
        for term, (failed, passed) in level.items():
            for entry in entries:
                if (term and ranks[entry[0]] <= ranks[term[-1][0]]) or not failed & fails[entry]:
                    continue
                steps += 1
                grown, still = (*term, entry), passed & passes.get(entry, 0)
                if still == passed or any(grown[:skip] + grown[skip + 1 :] not in level for skip in range(len(term))):
                    continue
                if still:
                    longer[grown] = failed & fails[entry], still
                else:
                    found[grown] = failed & fails[entry]
        level = longer
    if level:
        # The budget ran out. A failing cell's own settings always select it.
        for index, cell in enumerate(failing):
            found.setdefault(tuple(sorted(cell.items(), key=lambda entry: ranks[entry[0]])), 1 << index)
    return found


def _greedy(terms: dict[Term, int], wanted: int) -> list[Term]:
    cover = []
    while wanted:
        best = max(terms, key=lambda term: ((terms[term] & wanted).bit_count(), -len(term)))
        cover.append(best)
        wanted &= ~terms[best]
    return cover


def _covers(terms: dict[Term, int], count: int) -> set[frozenset[Term]]:
    """Returns all covers with the fewest selectors that it finds within the budget."""
    holding = [[term for term, mask in terms.items() if mask >> index & 1] for index in range(count)]
    if not all(holding):
        return set()
    hardest_first = sorted(range(count), key=lambda index: len(holding[index]))
    widest = max(mask.bit_count() for mask in terms.values())
    greedy, steps = _greedy(terms, (1 << count) - 1), 0

    def search(wanted: int, room: int) -> Iterator[tuple[Term, ...]]:
        nonlocal steps
        steps += 1
        if not wanted:
            yield ()
        elif room * widest >= wanted.bit_count() and steps < _COVER_BUDGET:
            for term in holding[next(index for index in hardest_first if wanted >> index & 1)]:
                yield from ((term, *rest) for rest in search(wanted & ~terms[term], room - 1))

    for size in range(1, min(len(greedy), 200) + 1):
        if found := set(map(frozenset, search((1 << count) - 1, size))):
            return found
    return {frozenset(greedy)}


def explain(failing: Sequence[Settings], passing: Sequence[Settings]) -> list[list[Settings]]:
    """Lists the shortest explanations, the preferred one first. Empty if no cell passes, or settings do not differ."""
    if not failing or not passing:
        return []
    ranks = _ranks([*failing, *passing])
    covers = _covers(_terms(failing, passing, ranks), len(failing))
    fewest = min((sum(map(len, cover)) for cover in covers), default=0)

    def order(term: Term) -> list[tuple[int, str]]:
        return [(ranks[key], value) for key, value in term]

    def preference(cover: list[Term]) -> tuple[list[int], list[list[tuple[int, str]]]]:
        return sorted(ranks[key] for term in cover for key, _ in term), list(map(order, cover))

    shortest = [sorted(cover, key=order) for cover in covers if sum(map(len, cover)) == fewest]
    shortest.sort(key=preference)
    return [list(map(dict, cover)) for cover in shortest[: MAX_ALTERNATIVES + 1]]
