"""From the graph as it is worked on to its records."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.waits.activity import PHRASES, frame_text, is_plumbing
from hsprobe.waits.findings import Finding, caller_of, working
from hsprobe.waits.model import (
    NAMES_SHOWN,
    Actor,
    Resource,
    ThreadPool,
    Vertex,
    closure,
    components,
    count_threads,
)
from hsprobe.waits.pools import NUMBERS
from hsprobe.waits.records import Hang, Place, Pool, StackGroup, WaitEdge, WaitNode
from hsprobe.waits.shortages import is_exhausted

if TYPE_CHECKING:
    from hsprobe.waits.threads import Graph

MOST_GROUPS, GROUP_FRAMES, MOST_PLACES = 5, 4, 3
LABELS = {
    "waits": "waits for",
    "joins": "joins",
    "carries": "carries",
    "owner": "is held by",
    "reader": "is read-locked by",
    "queue": "goes first to",
    "runner": "is run by",
    "queued": "is queued in",
    "worker": "needs",
    "consumer": "is emptied by",
    "holder": "seems held by",
    "user": "is referred to by",
    "delayer": "waits for",
}


def _plain(name: str) -> str:
    return name[1:-1] if name[0] == name[-1] == '"' else name


def _shown(graph: Graph, causes: set[Vertex]) -> list[Vertex]:
    """A wait for a signal that nobody else takes part in is no part of a graph."""
    waits = (
        each
        for each in graph.resources
        if each.sources
        and (each.links or each in causes or each.kind not in ("condition", "queue"))
    )
    starts = [
        *(each for each in graph.vertices if each in causes),
        *(source for each in waits for source in each.sources),
    ]
    starts += (each for each in graph.listed if each.links and each.links[0].kind == "joins")
    starts += (each for each in graph.pools if is_exhausted(each))
    return closure(starts, lambda at: (each.target for each in at.links))


def _fold(shown: Sequence[Vertex], causes: set[Vertex]) -> list[list[Vertex]]:
    """Vertices are one node if they are alike, and so is all that they link to and from. That is
    the coarsest such partition, found by splitting until nothing changes."""
    inside = set(shown)

    def traits(at: Vertex) -> object:
        if isinstance(at, Actor):
            return at.doing, at.where, at.ended and at.name, at in causes
        # Each waiter may have a future of its own. Other things stay apart.
        return (at.label, at.state) if isinstance(at, Resource) and at.kind == "future" else id(at)

    keys: list[object] = [traits(each) for each in shown]
    count = 0
    while True:
        numbers: dict[object, int] = {}
        part = {each: numbers.setdefault(key, len(numbers)) for each, key in zip(shown, keys)}
        if len(numbers) in (count, len(shown)):
            break
        count = len(numbers)
        keys = [
            (
                part[each],
                frozenset((part[link.target], link.kind) for link in each.links),
                frozenset(part[source] for source in each.sources if source in inside),
            )
            for each in shown
        ]
    folded: list[list[Vertex]] = [[] for _ in numbers]
    for each in shown:
        folded[part[each]].append(each)
    return folded


def _node(index: int, members: Sequence[Vertex], is_cause: bool) -> WaitNode:
    first = members[0]
    if isinstance(first, Resource):
        label = first.label if len(members) == 1 else f"{len(members)} of {first.label}"
        address = first.address if len(members) == 1 else None
        return WaitNode(index, first.kind, label, first.state, address, is_cause=is_cause)
    actors = [each for each in members if isinstance(each, Actor)]
    actor, names = actors[0], tuple(_plain(each.name) for each in actors[:NAMES_SHOWN])
    label = names[0] if len(actors) == 1 else f"{names[0]} and {len(actors) - 1} more"
    detail = "has ended" if actor.ended else actor.phrase + actor.where
    address = actor.thread.object if actor.thread and len(actors) == 1 else None
    return WaitNode(
        index, "thread", label, detail, address, len(actors), names, actor.ended, is_cause
    )


def graph_records(
    graph: Graph, findings: Sequence[tuple[Finding, list[Vertex]]]
) -> tuple[tuple[Hang, ...], tuple[WaitNode, ...], tuple[WaitEdge, ...]]:
    causes = {each for finding, _ in findings for each in finding.causes}
    folded = _fold(_shown(graph, causes), causes)
    index = {each: number for number, members in enumerate(folded) for each in members}
    nodes = tuple(_node(i, each, not causes.isdisjoint(each)) for i, each in enumerate(folded))
    cyclic = [each for each in index if each in causes]
    cycles = components(
        cyclic, lambda at: [link.target for link in at.links if link.target in causes]
    )
    cycle_of = {each: number for number, members in enumerate(cycles) for each in members}
    edges = {
        WaitEdge(
            index[each],
            index[link.target],
            link.kind,
            "is run by"
            if isinstance(each, Resource) and each.kind == "class initialization"
            else LABELS[link.kind],
            link.is_inferred,
            each in cycle_of and cycle_of[each] == cycle_of.get(link.target),
        ): None
        for members in folded
        for each in members[:1]
        for link in each.links
    }
    hangs = tuple(
        Hang(
            each.kind,
            each.summary,
            tuple(each.evidence),
            count_threads(held_up),
            tuple(sorted({index[cause] for cause in each.causes})),
            each.is_inferred,
            each.remedy,
            each.actor.handle if each.actor else None,
        )
        for each, held_up in findings
    )
    return hangs, nodes, tuple(edges)


def _pool(pools: Sequence[ThreadPool]) -> Pool:
    first = pools[0]
    workers = [worker for each in pools for worker in working(each)]
    idle = ("idle", "take") if first.sort == "names" else ("idle",)
    busy = [each for each in workers if each.doing not in idle]
    waiting = [each for each in busy if each.links or not each.goes_on]
    places = Counter(each.method for each in waiting).most_common(MOST_PLACES)
    limits, queues = [each.limit for each in pools], [each.queued for each in pools]
    is_one_name = all(each.label == first.label for each in pools)
    return Pool(
        first.label if is_one_name else NUMBERS.sub("*", first.label),
        first.class_name,
        first.address if len(pools) == 1 else None,
        len(workers),
        None if None in limits else sum(filter(None, limits)),
        len(workers) - len(busy),
        len(busy) - len(waiting),
        len(waiting),
        None if None in queues else sum(filter(None, queues)),
        tuple(Place(*each) for each in places),
        all(map(is_exhausted, pools)),
        len(pools),
    )


def pool_records(graph: Graph) -> tuple[Pool, ...]:
    """Netty's loops are a row together, and so are idle pools that differ only in a number."""
    alike: dict[object, list[ThreadPool]] = {}
    for pool in graph.pools:
        is_idle = all(each.doing == "idle" for each in pool.workers)
        name = (
            pool.label
            if pool.sort == "event loop"
            else NUMBERS.sub("", pool.label)
            if is_idle
            else id(pool)
        )
        alike.setdefault((name, pool.class_name), []).append(pool)
    records = map(_pool, alike.values())
    return tuple(
        sorted(records, key=lambda each: (not each.is_exhausted, -each.waiting, -each.workers))
    )


def _telling_frames(actor: Actor) -> Iterator[str]:
    """The call that it is in, and the innermost frames outside the JDK."""
    place = actor.activity.place or 0
    if actor.doing == "idle" or is_plumbing(actor.frames[place]):
        yield frame_text(actor.frames[place])
        return
    called = [each for each in actor.frames[:place] if "$$Lambda" not in each.method.class_name]
    own = [each for each in actor.frames[actor.activity.lender or place :] if not is_plumbing(each)]
    # Whose code called the library says more than the library's own next frames.
    if (outer := caller_of(actor)) and outer not in own[: GROUP_FRAMES - 1]:
        own[GROUP_FRAMES - 2 :] = [outer]
    yield from map(frame_text, [*called[-1:], *own][:GROUP_FRAMES])


def group_records(graph: Graph) -> tuple[StackGroup, ...]:
    lines: dict[int, object] = {}  # equal lines may be compiled in one thread and not in another
    groups: dict[object, list[Actor]] = {}
    for actor in graph.listed:
        if actor.thread and actor.frames and actor.doing != "carrying":
            if id(actor.frames) not in lines:
                lines[id(actor.frames)] = hash(
                    tuple((f.method.address, f.line) for f in actor.frames)
                )
            key = lines[id(actor.frames)], actor.thread.state, actor.thread.is_virtual
            groups.setdefault(key, []).append(actor)
    telling = (each for each in groups.values() if len(each) > 1 or each[0].doing != "idle")
    largest = sorted(telling, key=lambda each: (-len(each), each[0].doing == "idle"))[:MOST_GROUPS]
    return tuple(
        StackGroup(
            len(each),
            tuple(_plain(actor.name) for actor in each[:NAMES_SHOWN]),
            thread.state,
            PHRASES[each[0].doing] if each[0].doing in ("sleep", "idle") else each[0].phrase,
            tuple(_telling_frames(each[0])),
            thread.is_virtual,
        )
        for each in largest
        if (thread := each[0].thread)
    )
