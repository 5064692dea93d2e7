"""The sections on the Java heap."""

from __future__ import annotations

from hsprobe._dataclasses import replace
from hsprobe._typing import TYPE_CHECKING
from hsprobe.records import Problem, human_size
from hsprobe.report.records import GcState
from hsprobe.report.section import Block, Reader, Section

if TYPE_CHECKING:
    from hsprobe.heap.records import Histogram

MOST_CLASSES = 15
MOST_OBJECTS_SEARCHED, OBJECTS_IN_PASSING = 25_000_000, 2_000_000


def _read_gc(reader: Reader) -> GcState:
    regions, flags = reader.take(reader.vm.heap.regions()), reader.vm.flags()
    limit = flags["MaxHeapSize"] if "MaxHeapSize" in flags else None  # noqa: SIM401
    if not isinstance(limit, int):
        limit = None
        reader.problems.append(Problem("the heap's limit", "the flag MaxHeapSize cannot be read"))
    return GcState(regions, limit, sum(each.used for each in regions))


def _gc(gc: GcState) -> Block:
    regions = gc.regions
    state = "in a collection" if regions.collecting else "not in a collection's pause"
    limit = "" if gc.max_heap is None else f" of {human_size(gc.max_heap)}"
    used = f"{human_size(gc.used)}{limit} in use"
    rows = [
        (name, count, human_size(capacity), human_size(size))
        for name, count, capacity, size in regions.by_type()
    ]
    return Block(
        [f"{regions.collector}, {regions.collections} collections, {state}, {used}"],
        ["Type", ">Regions", ">Capacity", ">Used"],
        rows,
    )


def _read_classes(reader: Reader) -> Histogram:
    histogram = reader.take(reader.vm.heap.histogram())
    return replace(histogram, classes=histogram.classes[:MOST_CLASSES])


def _classes(histogram: Histogram) -> Block:
    which = "reachable" if histogram.reachable_only else "live or dead"
    rows = [(row.instances, human_size(row.bytes), row.name) for row in histogram]
    total = f"{histogram.instances} objects, {which}, in {human_size(histogram.bytes)}"
    return Block([total], [">Objects", ">Size", "Class"], rows)


GC = Section("gc", "Garbage collector", _read_gc, _gc)
CLASSES = Section("classes", "Largest classes", _read_classes, _classes)


def can_search(classes: Histogram | None, *, is_suspected: bool = True) -> bool:
    """Whether a report may follow the heap's references. For a resource of which sound programs
    often have as much, it does so only where that is quick."""
    most = MOST_OBJECTS_SEARCHED if is_suspected else OBJECTS_IN_PASSING
    return classes is not None and classes.instances <= most
