"""`waits`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Call, Command, register
from hsprobe.commands.printer import Printer, Styled
from hsprobe.waits.text import POOL_HEADINGS, group_lines, pool_row, states_line

if TYPE_CHECKING:
    from hsprobe.waits.records import WaitEdge, WaitGraph, WaitNode

DEEPEST_INDENT = 12
UNNAMED = re.compile(r"(the (native )?thread|(virtual )?thread #\d+$|a thread$)")


def node_text(node: WaitNode) -> str:
    if node.kind == "thread":
        more = f" and {node.threads - 1} more" * (node.threads > 1)
        name = node.names[0] if UNNAMED.match(node.names[0]) else f'"{node.names[0]}"'
        return f"{name}{more}"
    kind = "" if node.kind.split()[-1] in node.label.lower() else f"{node.kind} "
    return f"{kind}{node.label}" + (f" <{node.address:#x}>" if node.address else "")


def chain_lines(graph: WaitGraph) -> Iterator[str]:
    """From each node that nothing waits for, and then from the cycles, each edge once."""
    edges: dict[int, list[WaitEdge]] = {}
    for edge in graph.edges:
        edges.setdefault(edge.source, []).append(edge)
    targets = {edge.target for edge in graph.edges}
    shown: set[int] = set()
    for root in sorted(graph.nodes, key=lambda each: (each.id in targets, -each.threads)):
        work = [] if root.id in shown else [(0, "", root)]
        while work:
            depth, label, node = work.pop()
            end = " (above)" if node.id in shown else f": {node.detail}" if node.detail else ""
            yield f"{'  ' * min(depth, DEEPEST_INDENT)}{label}{node_text(node)}{end}"
            for edge in () if node.id in shown else reversed(edges.get(node.id, [])):
                marks = " (inferred)" * edge.is_inferred + " (cycle)" * edge.is_in_cycle
                work.append((depth + 1, f"{edge.label}{marks} ", graph.nodes[edge.target]))
            shown.add(node.id)


def render(graph: WaitGraph, call: Call, out: Printer) -> None:
    for rank, hang in enumerate(graph.hangs, 1):
        out.line(Styled(f"{rank}. {hang.summary}", "bold"), " (inferred)" * hang.is_inferred)
        for line in hang.evidence:
            out.line("     ", line)
        if hang.remedy:
            out.line("   Remedy: ", hang.remedy)
    if not graph.hangs:
        out.line("No deadlock, abandoned lock, exhausted pool or thread that holds up others.")
    if graph.nodes:
        out.line()
        out.line(Styled("== Who waits for whom", "bold"))
        for line in chain_lines(graph):
            out.line(line)
    if graph.pools:
        out.line()
        out.line(Styled("== Thread pools", "bold"))
        out.table(POOL_HEADINGS, [pool_row(each) for each in graph.pools])
    out.line()
    out.line(Styled("== Threads", "bold"))
    out.line(states_line(graph.states))
    for line in group_lines(graph.groups):
        out.line(line)


register(
    Command(
        "waits",
        "Who waits for whom: deadlocks, exhausted pools, and threads that hold up the rest",
        lambda call: call.vm.waits(),
        render,
    )
)
