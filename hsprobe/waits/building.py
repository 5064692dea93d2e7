"""The steps from a stopped JVM to its wait graph."""

from __future__ import annotations

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import UnreadableError
from hsprobe.history import History
from hsprobe.stacks import Stacks
from hsprobe.waits.awaited import add_awaited
from hsprobe.waits.causes import find_causes
from hsprobe.waits.evidence import Evidence
from hsprobe.waits.locks import add_locks
from hsprobe.waits.pools import add_pools
from hsprobe.waits.presentation import graph_records, group_records, pool_records
from hsprobe.waits.records import WaitGraph
from hsprobe.waits.stalls import add_stalls, is_slow
from hsprobe.waits.streams import add_streams
from hsprobe.waits.threads import Graph, add_threads

if TYPE_CHECKING:
    from hsprobe.context import Context


def _read_history(context: Context, graph: Graph) -> None:
    history = History(context)
    with graph.evidence.part("the time of the stop, and the safepoint"):
        clock = history.clock()
        if clock.started and clock.uptime:
            graph.wall_clock = clock.started + clock.uptime
        if any(each.is_in("SafepointSynchronize::") for each in graph.native.threads):
            operation = history.operation()
            graph.evidence.problems += operation.problems
            flags = {each.name: each.value for each in _core.vm_flags(context.session)}
            if is_slow(operation, clock, bool(flags.get("UseCountedLoopSafepoints"))):
                graph.safepoint = operation


def build(context: Context) -> WaitGraph:
    evidence = Evidence(context)
    native = evidence.native_waits()
    # Only the heap has the virtual threads that are not mounted.
    dump = Stacks(context).threads(search_heap=native.has_virtual_threads)
    graph = Graph(evidence, dump, native)
    add_threads(graph)
    if not any(each.thread and each.thread.address for each in graph.listed):
        raise UnreadableError("the VM's list of threads is lost. `threads` shows their stacks")
    _read_history(context, graph)
    add_streams(graph)
    add_locks(graph)
    add_stalls(graph)
    add_pools(graph)
    add_awaited(graph)
    hangs, nodes, edges = graph_records(graph, find_causes(graph))
    problems = tuple(dict.fromkeys((*dump.problems, *evidence.problems)))
    return WaitGraph(
        problems, hangs, nodes, edges, pool_records(graph), graph.states(), group_records(graph)
    )
