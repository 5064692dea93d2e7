"""The last events of the VM's logs and of JFR, in lanes along one axis of time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from hsprobe._typing import TYPE_CHECKING, NamedTuple
from hsprobe.report.page.elements import COLOURS, add, figure

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

MOST_LANES, MOST_MARKS, LONGEST_TITLE = 16, 250, 300


class Mark(NamedTuple):
    lane: str
    seconds: float
    text: str


def _span(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds * 1000:,.1f} ms"


def timeline(title: str, caption: str, marks: Sequence[Mark]) -> Element | None:
    if not marks:
        return None
    first, last = min(each.seconds for each in marks), max(each.seconds for each in marks)
    picture = figure(title, caption)
    grid = add(picture, "div", class_="lanes")
    for name, count in Counter(each.lane for each in marks).most_common(MOST_LANES):
        add(grid, "span", name, title=name)
        lane = add(grid, "div", class_="marks")
        for each in [each for each in marks if each.lane == name][-MOST_MARKS:]:
            place = (each.seconds - first) / (last - first) if last > first else 1
            style = f"left:{place:.2%};background:{COLOURS[0]}"
            add(lane, "i", style=style, title=each.text[:LONGEST_TITLE])
        add(grid, "span", f"{count:,}", class_="number")
    add(grid, "span")
    axis = add(grid, "div", class_="axis")
    for text in (f"{_span(last - first)} earlier", _span((last - first) / 2), "the last event"):
        add(axis, "span", text)
    return picture
