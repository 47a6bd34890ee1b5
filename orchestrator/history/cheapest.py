"""The cheapest cells that, together, would have caught every finding on record."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from orchestrator.results.report import Report

EXACT_COVER_CELLS = 16


def cheapest_cells(runs: Sequence[Report]) -> list[str]:
    latest = runs[-1]
    # Without timings, as in `diff`, the fewest cells win.
    costs = {cell.id: 1e-3 for cell in latest.cells}
    for run in runs:
        if run is latest or run.command not in ("check", "diff"):
            costs.update({cell.id: cell.seconds for cell in run.cells if cell.id in costs and cell.seconds > 0})
    needs = {frozenset(finding.failing) for run in runs for finding in run.findings if finding.severity != "note"}
    return cheapest_cover(needs, costs)


def cheapest_cover(needs: Iterable[frozenset[str]], costs: Mapping[str, float]) -> list[str]:
    """Lists the cheapest cells that include one cell of each need, in the order of `costs`. Other cells are ignored."""
    wanted = {need.intersection(costs) for need in needs} - {frozenset()}
    cells = [cell for cell in costs if any(cell in need for need in wanted)]
    # Each cell's needs as a bit mask.
    meets = {cell: sum(1 << bit for bit, need in enumerate(wanted) if cell in need) for cell in cells}
    search = _exact_cover if len(cells) <= EXACT_COVER_CELLS else _greedy_cover
    chosen = search((1 << len(wanted)) - 1, meets, costs)
    for cell in sorted(chosen, key=lambda cell: -costs[cell]):
        if not meets[cell] & ~_union(meets[other] for other in chosen if other != cell):
            chosen.remove(cell)
    return [cell for cell in cells if cell in chosen]


def _union(masks: Iterable[int]) -> int:
    union = 0
    for mask in masks:
        union |= mask
    return union


def _exact_cover(unmet: int, meets: Mapping[str, int], costs: Mapping[str, float]) -> list[str]:
    best, best_cost = list(meets), float("inf")

    def extend(chosen: list[str], cost: float, rest: list[str], unmet: int) -> None:
        nonlocal best, best_cost
        if cost >= best_cost:
            return
        if not unmet:
            best, best_cost = chosen, cost
        elif not unmet & ~_union(meets[cell] for cell in rest):
            cell, *others = rest
            if unmet & meets[cell]:
                extend([*chosen, cell], cost + costs[cell], others, unmet & ~meets[cell])
            extend(chosen, cost, others, unmet)

    extend([], 0, list(meets), unmet)
    return best


def _greedy_cover(unmet: int, meets: Mapping[str, int], costs: Mapping[str, float]) -> list[str]:
    chosen = []
    while unmet:
        prices = {cell: costs[cell] / (mask & unmet).bit_count() for cell, mask in meets.items() if mask & unmet}
        chosen.append(min(prices, key=prices.__getitem__))
        unmet &= ~meets[chosen[-1]]
    return chosen
