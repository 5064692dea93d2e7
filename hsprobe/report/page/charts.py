"""The page's bar charts, and its map of the heap."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.records import human_size
from hsprobe.report.page.elements import COLOURS, add, figure, legend

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from hsprobe.memory import MemoryUsage
    from hsprobe.refs.records import Discovered
    from hsprobe.report.records import GcState

MOST_CELLS, MOST_BARS = 1600, 12


def _bars(picture: Element, rows: Sequence[tuple[str, Sequence[int], str]]) -> Element:
    """Each row is a label, the parts of its bar, and its figure."""
    grid, longest = add(picture, "div", class_="lanes"), max([1, *(sum(row[1]) for row in rows)])
    for label, parts, amount in rows:
        add(grid, "span", label, title=label)
        bar = add(grid, "div", class_="bar")
        for colour, part in zip(COLOURS, parts):
            add(bar, "i", style=f"width:{part / longest:.2%};background:{colour}")
        add(grid, "span", amount, class_="number")
    return picture


def memory_by_owner(usage: MemoryUsage) -> Element:
    total = usage.total
    measure = "Resident" if total.resident else "Touched" if total.touched else "Committed"
    largest = sorted((row for row in usage if row.weight), key=lambda row: -row.weight)[:MOST_BARS]
    rows = [(row.owner, [row.weight], human_size(row.weight)) for row in largest]
    return _bars(figure("Memory by owner", f"{measure} memory of the largest owners."), rows)


def region_map(gc: GcState) -> Element:
    regions = gc.regions.fullest(MOST_CELLS)
    types = sorted({each.type for each in regions if each.used})
    colours = {name: COLOURS[min(at, len(COLOURS) - 1)] for at, name in enumerate(types)}
    picture = figure("Heap regions", "In address order, each filled as far as it is used.")
    cells = add(picture, "div", class_="cells")
    for region in regions:
        title = f"{region.type} {region.index} at {region.start:#x}: {human_size(region.used)}"
        cell = add(cells, "div", title=title)
        if region.used:
            share = max(0.06, region.used / max(region.end - region.start, region.used))
            add(cell, "i", style=f"height:{share:.0%};background:{colours[region.type]}")
    legend(picture, colours.items())
    return picture


def lists_per_worker(found: Discovered) -> Element | None:
    kinds = ("soft", "weak", "final", "phantom")
    lengths = {(p.name, row.worker, row.kind): row.length for p in found for row in p.lists}
    rows = []
    for name, worker in dict.fromkeys(key[:2] for key in lengths):
        parts = [lengths.get((name, worker, kind), 0) for kind in kinds]
        rows.append((f"{name}, worker {worker}", parts, f"{sum(parts):,}"))
    if not any(lengths.values()):
        return None
    picture = _bars(figure("Discovered references per worker"), rows)
    legend(picture, zip(kinds, COLOURS))
    return picture
