"""Who waits for whom, as one SVG for each connected part of the wait graph."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.report.page.elements import add, figure

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from hsprobe.waits.records import WaitEdge, WaitGraph, WaitNode

NODE_WIDTH, NODE_HEIGHT, GAP, RISE, MARGIN = 236, 44, 16, 44, 90
LETTERS = 34  # that fit a node
MOST_PARTS, MOST_NODES = 6, 24

Point = tuple[float, float]


def _connected_parts(graph: WaitGraph) -> list[list[int]]:
    """Each begins with its nodes nearest to a cause. Those with a cause, then with most threads,
    come first."""
    neighbours: dict[int, list[int]] = {}
    for edge in graph.edges:
        neighbours.setdefault(edge.source, []).append(edge.target)
        neighbours.setdefault(edge.target, []).append(edge.source)
    parts, seen = [], set[int]()
    for start in sorted(neighbours, key=lambda node: not graph.nodes[node].is_cause):
        part = [] if start in seen else [start]
        seen.add(start)
        for node in part:
            new = dict.fromkeys(each for each in neighbours[node] if each not in seen)
            part += sorted(new, key=lambda each: -graph.nodes[each].threads)
            seen.update(new)
        parts += [part] if part else []

    def weight(part: list[int]) -> tuple[bool, int]:
        return graph.nodes[part[0]].is_cause, sum(graph.nodes[node].threads for node in part)

    return sorted(parts, key=weight, reverse=True)


def _rows(nodes: Sequence[WaitNode], edges: Sequence[WaitEdge]) -> dict[int, int]:
    """Each waiter stands above what it waits for, but for the one edge that closes a cycle."""
    order: list[int] = []
    seen: set[int] = set()

    def visit(node: int) -> None:
        if node not in seen:
            seen.add(node)
            for edge in edges:
                if edge.source == node:
                    visit(edge.target)
            order.insert(0, node)

    awaited = {edge.target for edge in edges}
    for each in sorted(nodes, key=lambda node: (node.id in awaited, node.kind != "thread")):
        visit(each.id)
    onward = [edge for edge in edges if order.index(edge.source) < order.index(edge.target)]
    rows = dict.fromkeys(order, 0)
    for node in order:
        rows[node] = max([0, *(rows[edge.source] + 1 for edge in onward if edge.target == node)])
    for node in (node for node in order if node not in awaited):
        rows[node] = min(rows[edge.target] - 1 for edge in onward if edge.source == node)
    return rows


def _cut(text: str) -> str:
    return text if len(text) <= LETTERS else f"{text[: LETTERS - 1]}…"


def _draw_node(canvas: Element, node: WaitNode, at: Point) -> None:
    traits = {"thread": node.kind == "thread", "cause": node.is_cause, "ended": node.has_ended}
    group = add(canvas, "g", class_=" ".join(["node", *filter(traits.get, traits)]))
    detail = node.detail or node.kind
    add(group, "title", " ".join([f"{node.label}: {detail}", *(f'"{it}"' for it in node.names)]))
    corner = NODE_HEIGHT / 2 if node.kind == "thread" else 3
    x, y = at
    add(group, "rect", x=x - NODE_WIDTH / 2, y=y, width=NODE_WIDTH, height=NODE_HEIGHT, rx=corner)
    add(group, "text", _cut(node.label), x=x, y=y + 19, class_="label")
    add(group, "text", _cut(detail), x=x, y=y + 35, class_="detail")


def _draw_edge(canvas: Element, edge: WaitEdge, source: Point, target: Point, right: float) -> None:
    traits = {"cycle": edge.is_in_cycle, "inferred": edge.is_inferred}
    group = add(canvas, "g", class_=" ".join(["edge", *filter(traits.get, traits)]))
    (x1, y1), (x2, y2) = source, target
    if 0 < y2 - y1 <= NODE_HEIGHT + RISE:
        y1, middle = y1 + NODE_HEIGHT, y2 - RISE / 2
        x2 += (x1 - x2) / 8
        path, label = f"M{x1} {y1}C{x1} {middle} {x2} {middle} {x2} {y2 - 7}", (x1 + x2) / 2
        head = f"M{x2} {y2}l-4 -8h8z"
    else:  # around the rows between, through the gaps
        y1, y2, side = y1 + NODE_HEIGHT, y2 - 8, right + 14
        x1, x2 = x1 + NODE_WIDTH / 3, x2 + NODE_WIDTH / 3
        path = f"M{x1} {y1}v8H{side}V{y2 - 6}H{x2}V{y2}"
        head, label, middle = f"M{x2} {y2 + 8}l-4 -8h8z", side + 14, (y1 + y2) / 2
    add(group, "path", d=path)
    add(group, "path", d=head, class_="head")
    add(group, "text", edge.label, x=label, y=middle + 3)


def _draw_part(parent: Element, graph: WaitGraph, ids: Sequence[int]) -> None:
    nodes = [graph.nodes[each] for each in ids]
    edges = [edge for edge in graph.edges if edge.source in ids and edge.target in ids]
    rows = _rows(nodes, edges)
    lines = [[node for node in rows if rows[node] == row] for row in sorted(set(rows.values()))]
    width = max(map(len, lines)) * (NODE_WIDTH + GAP)
    places = {
        node: (width * (at + 0.5) / len(line), 16 + row * (NODE_HEIGHT + RISE))
        for row, line in enumerate(lines)
        for at, node in enumerate(line)
    }
    height = len(lines) * (NODE_HEIGHT + RISE) - 12
    canvas = add(parent, "svg", width=width + MARGIN, height=height)
    for edge in edges:
        _draw_edge(canvas, edge, places[edge.source], places[edge.target], width)
    for node in nodes:
        _draw_node(canvas, node, places[node.id])


def wait_graph(graph: WaitGraph) -> Element | None:
    parts = _connected_parts(graph)
    if not parts:
        return None
    shown = [part[:MOST_NODES] for part in parts[:MOST_PARTS]]
    caption = "Round boxes are threads. The cause is red, and a dashed arrow is inferred."
    if left_out := sum(map(len, parts)) - sum(map(len, shown)):
        caption += f" {left_out:,} more boxes are left out."
    picture = figure("Wait graph", caption)
    frame = add(picture, "div", class_="graphs")
    for ids in shown:
        _draw_part(frame, graph, ids)
    return picture
