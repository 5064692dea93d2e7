"""The top of the dominator tree as nested rectangles, whose areas are retained sizes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._typing import TYPE_CHECKING, NamedTuple
from hsprobe.heap.views import type_name
from hsprobe.records import human_size
from hsprobe.report.page.elements import COLOURS, add, figure, without_package

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from hsprobe.heap import Heap
    from hsprobe.heap.retained import Dominators, Retainer

WIDTH, HEIGHT, HEADING, BORDER = 1000, 440, 20, 3  # pixels, at the page's full width
LEVELS, MOST_CHILDREN, LONGEST_CHAIN = 4, 24, 6
SMALLEST_SHARE, CHAIN_SHARE = 0.004, 0.95


class Part(NamedTuple):
    label: str
    detail: str
    retained: int
    parts: Sequence[Part] = ()
    is_rest: bool = False


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


def _name(each: Retainer) -> str:
    """Never a string's text, which may be secret."""
    if each.class_name == "java.lang.Class" and each.text:
        return f"class {without_package(each.text)}"
    name = each.class_name or "?"
    if name.startswith("["):
        name = type_name(name).replace("[]", f"[{each.length}]", 1)
    return without_package(name)


def _parts(heap: Heap, below: Dominators, bytes_: int, levels: int) -> list[Part]:
    """`bytes_` is what all of `below` retain, of which the tree lists only the largest."""
    large = [each for each in below if each.retained >= SMALLEST_SHARE * below.reachable_bytes]
    parts = [_part(heap, each, levels) for each in large]
    rest, count = bytes_ - sum(each.retained for each in large), below.count - len(large)
    if count > 0 and rest > 0:
        label = f"{count:,} smaller object{'s' * (count > 1)}"
        parts.append(Part(label, label, rest, is_rest=True))
    return parts


def _part(heap: Heap, top: Retainer, levels: int) -> Part:
    """An object that only leads to the next is named together with it."""
    field = "" if not top.field or top.field[0] == "[" else f"{top.field.rpartition('.')[2]}: "
    names, last = [field + _name(top)], top
    below = heap.dominators(last.address, limit=MOST_CHILDREN)
    while len(names) < LONGEST_CHAIN and below.objects:
        child = below.objects[0]
        if child.retained < CHAIN_SHARE * top.retained:
            break
        field = (child.field or "[").rpartition(".")[2]
        names.append(_name(child) if field[0] == "[" else f"{field}: {_name(child)}")
        last, below = child, heap.dominators(child.address, limit=MOST_CHILDREN)
    inner = _parts(heap, below, last.retained - last.shallow, levels - 1) if levels > 1 else []
    label = " → ".join(names)
    return Part(label, f"{label} at {top.address:#x}", top.retained, inner)


def read_parts(heap: Heap) -> list[Part]:
    top = heap.dominators(limit=MOST_CHILDREN)
    return _parts(heap, top, top.reachable_bytes, LEVELS)


def _divided(sizes: Sequence[int], box: Box) -> Iterator[Box]:
    """Halves the list by weight, and the box across its longer side, which keeps boxes squarish."""
    if len(sizes) == 1:
        yield box
        return
    total = sum(sizes)
    cut = min(range(1, len(sizes)), key=lambda at: abs(2 * sum(sizes[:at]) - total))
    share = sum(sizes[:cut]) / total
    x, y, width, height = box
    if width > 1.6 * height:  # labels run across, so wide is better than tall
        halves = (
            Box(x, y, width * share, height),
            Box(x + width * share, y, width * (1 - share), height),
        )
    else:
        halves = (
            Box(x, y, width, height * share),
            Box(x, y + height * share, width, height * (1 - share)),
        )
    yield from _divided(sizes[:cut], halves[0])
    yield from _divided(sizes[cut:], halves[1])


def _draw(canvas: Element, parts: Sequence[Part], whole: int, box: Box, colour: str | None) -> None:
    own = max(whole - sum(each.retained for each in parts), 0)  # the parent's own bytes stay empty
    boxes = _divided([*(each.retained for each in parts), *[own] * bool(own)], box)
    for index, (part, (x, y, width, height)) in enumerate(zip(parts, boxes)):
        tint = COLOURS[-1] if part.is_rest else colour or COLOURS[index % (len(COLOURS) - 1)]
        place = (
            f"left:{x / WIDTH:.2%};top:{y / HEIGHT:.2%};"
            f"width:{width / WIDTH:.2%};height:{height / HEIGHT:.2%};background:{tint}38"
        )
        size = human_size(part.retained)
        cell = add(canvas, "div", style=place, title=f"{size} {part.detail}")
        if width > 2 * HEADING and height > HEADING:
            add(cell, "b", size).tail = " "
            add(cell, "span", part.label)
        if part.parts and width > 3 * HEADING and height > 2 * HEADING:
            inner = Box(x + BORDER, y + HEADING, width - 2 * BORDER, height - HEADING - BORDER)
            _draw(canvas, part.parts, part.retained, inner, tint)


def treemap(parts: Sequence[Part]) -> Element | None:
    total = sum(each.retained for each in parts)
    if not total:
        return None
    caption = f"{human_size(total)} are reachable. Each box holds what only its object keeps alive."
    picture = figure("Retained memory", caption)
    canvas = add(picture, "div", class_="treemap", style=f"height:{HEIGHT}px")
    _draw(canvas, parts, total, Box(0, 0, WIDTH, HEIGHT), None)
    return picture
