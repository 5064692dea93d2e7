"""Which pictures a page has, and in which section. Some need more of the VM than the text does."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._typing import TYPE_CHECKING, Callable
from hsprobe.errors import Error
from hsprobe.report.page import charts
from hsprobe.report.page.elements import add, figure
from hsprobe.report.page.flames import flames
from hsprobe.report.page.timeline import Mark, timeline
from hsprobe.report.page.treemap import read_parts, treemap
from hsprobe.report.page.wait_graph import wait_graph

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from hsprobe.report.records import Triage
    from hsprobe.topics import Topics

    Drawing = tuple[str, str, Callable[[], Element | None]]


def _vm_events(vm: Topics) -> Element | None:
    marks = [
        Mark(each.log, each.time, f"{each.time:.3f} s: {each.redacted}")
        for each in vm.history.events()
    ]
    return timeline("Timeline", "The VM's own event logs, each of which keeps its last few.", marks)


def _drawings(vm: Topics, found: Triage) -> Iterator[Drawing]:
    """The section, the title, and how to draw it."""
    yield "stop", "Timeline", lambda: _vm_events(vm)
    if waits := found.waits:
        yield "waits", "Wait graph", lambda: wait_graph(waits)
        yield "waits", "Stacks", lambda: flames(vm.stacks.groups(search_heap=False).groups)
    if gc := found.gc:
        yield "gc", "Heap regions", lambda: charts.region_map(gc)
    if memory := found.memory:
        yield "memory", "Memory by owner", lambda: charts.memory_by_owner(memory)
    if found.leaks is not None:  # so the reference graph is there already
        yield "classes", "Retained memory", lambda: treemap(read_parts(vm.heap))
    if discovered := found.discovered:
        yield "discovered", "Discovered references", lambda: charts.lists_per_worker(discovered)
    marks = [
        Mark(each.type, each.nanos / 1e9, f"{each.time} {each.thread or ''}")
        for each in found.events or ()
    ]
    yield "events", "JFR timeline", lambda: timeline("JFR timeline", "The last events.", marks)


def draw_pictures(vm: Topics, found: Triage) -> dict[str, list[Element]]:
    """Call it in the pause that gave `found`."""
    pictures: dict[str, list[Element]] = {}
    for section, title, draw in _drawings(vm, found):
        try:
            picture = draw()
        except Error as cause:
            picture = figure(title)
            add(picture, "p", f"Not available: {cause}")
        if picture is not None:
            pictures.setdefault(section, []).append(picture)
    return pictures
