"""Threads that run, and will not get anywhere."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._typing import TYPE_CHECKING
from hsprobe.waits.activity import frame_text, short_class, short_method
from hsprobe.waits.evidence import field
from hsprobe.waits.findings import ONE_STOP, Finding, doing_lines, sentence
from hsprobe.waits.model import Actor, counted

if TYPE_CHECKING:
    from hsprobe.heap.objects import JavaObject
    from hsprobe.waits.threads import Graph

# Not safe for threads, and walked with no bound. Each has its nodes in a nested class.
UNGUARDED = (
    "java.util.HashMap",
    "java.util.WeakHashMap",
    "java.util.TreeMap",
    "java.util.LinkedHashMap",
)
LINKS = (("next",), ("parent",), ("left", "right"), ("after",))
MOST_NODES = 2000
CONCURRENT_MAP = "java.util.concurrent.ConcurrentHashMap"
# Each repetition of a group is some frames. A match that ends soon is hardly ever seen this deep.
REPETITIONS = (
    "java.util.regex.Pattern$Loop",
    "java.util.regex.Pattern$Curly",
    "java.util.regex.Pattern$GroupCurly",
)
MANY_REPETITIONS = 10


def _has_cycle(start: JavaObject, links: tuple[str, ...]) -> bool:
    path, on_path = [(start, iter(links))], {start}
    done: set[JavaObject] = set()
    while path and len(done) + len(path) < MOST_NODES:
        node, rest = path[-1]
        name = next(rest, None)
        target = field(node, name) if name else None
        if name is None:
            done.add(node)
            on_path.remove(path.pop()[0])
        elif target in on_path:
            return True
        elif target and target not in done:
            on_path.add(target)
            path.append((target, iter(links)))
    return False


def _in_broken_map(graph: Graph, actor: Actor) -> tuple[str, str] | None:
    methods = [each.method for each in actor.frames[:4]]
    # A tree is briefly a cycle while it is rotated, and so is a LinkedHashMap's order.
    is_changing = any(each.name.startswith(("rotate", "afterNode")) for each in methods)
    if is_changing or not any(each.class_name.startswith(UNGUARDED) for each in methods):
        return None
    for node in graph.evidence.in_use(actor.start):
        name = node.class_name_
        if name.startswith(UNGUARDED) and name.endswith(("Node", "Entry")):
            for links in LINKS:
                if _has_cycle(node, links):
                    return (
                        f"the `{'` and `'.join(links)}` links from the {short_class(name)} "
                        f"at {node.address_:#x} form a cycle",
                        "Threads changed the map at the same time. Guard it with a lock, "
                        "or use a concurrent one",
                    )
    return None


def _in_own_reservation(graph: Graph, actor: Actor) -> tuple[str, str] | None:
    """Later JDKs throw "Recursive update" here."""
    if not actor.thread or actor.frames[0].method.class_name != CONCURRENT_MAP:
        return None
    own = next(
        (i for i, each in enumerate(actor.frames) if each.method.class_name != CONCURRENT_MAP), 0
    )
    reserved = {
        note.object
        for note in actor.thread.locks
        if note.depth > own > 0 and (note.class_name or "").endswith("$ReservationNode")
    }
    if reserved and any(each.address_ in reserved for each in graph.evidence.in_use(actor.start)):
        return (
            "it needs the map's bin that an outer call of its own has reserved",
            "The function given to computeIfAbsent must not change the same map",
        )
    return None


def find_loops(graph: Graph) -> list[Finding]:
    """Before progress is spread, since such a thread is no reason to hope."""
    groups: dict[str, tuple[str, list[Actor]]] = {}
    for actor in graph.listed:
        if actor.doing == "running" and actor.frames:
            with graph.evidence.part("whether some threads are in an endless loop"):
                if found := _in_broken_map(graph, actor) or _in_own_reservation(graph, actor):
                    actor.doing, actor.goes_on = "loop", False
                    groups.setdefault(found[1], (found[0], []))[1].append(actor)
    return [
        Finding(
            "endless loop",
            sentence(f"{_who(actors)} in an endless loop in {short_method(actors[0].frames[0])}"),
            [why, *doing_lines(actors)],
            actors,
            remedy=remedy,
            actor=actors[0],
        )
        for remedy, (why, actors) in groups.items()
    ]


def _who(actors: list[Actor]) -> str:
    return f"{actors[0].name} is" if len(actors) == 1 else f"{counted(len(actors), 'thread')} are"


def find_backtracking(graph: Graph) -> Iterator[Finding]:
    actors = [
        each
        for each in graph.listed
        if each.doing == "running"
        and each.place
        and sum(f.method.class_name in REPETITIONS for f in each.frames) >= MANY_REPETITIONS
    ]
    if actors and (place := actors[0].place):
        yield Finding(
            "backtracking",
            sentence(
                f"{_who(actors)} deep in a regular expression, "
                "which may be backtracking without end"
            ),
            [
                f"{actors[0].activity.place} frames of matching lie above {frame_text(place)}",
                ONE_STOP,
            ],
            actors,
            remedy="Make nested repetitions possessive or atomic, or bound the input",
            actor=actors[0],
        )
