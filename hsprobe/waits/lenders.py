"""Pools of connections and the like, and semaphores: who has what the waiters want.

None of them names a holder, so every link here is inferred."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from hsprobe._typing import TYPE_CHECKING, NamedTuple
from hsprobe.waits.activity import is_plumbing, short_class
from hsprobe.waits.evidence import Start, elements, field, number
from hsprobe.waits.model import Actor, Resource, counted
from hsprobe.waits.threads import Graph, start_of

if TYPE_CHECKING:
    from hsprobe.heap.objects import JavaObject

MOST_ITEMS = 4096
MOST_THREADS = 4096
# From a frame or a ThreadLocal, through a framework's wrappers, to the driver's connection.
HOLDING_DEPTH, HOLDING_OBJECTS = 8, 3000
LENDER_FRAMES = 8
IN_USE = 1  # HikariCP's IConcurrentBagEntry.STATE_IN_USE


class Loans(NamedTuple):
    noun: str
    lent: list[JavaObject]  # as their borrowers refer to them
    limit: int | None
    records: list[JavaObject]  # the pool's own, which refer to all of them


def _hikari(pool: JavaObject) -> Loans | None:
    bag = field(pool, "connectionBag")
    if not bag:
        return None
    entries = elements(field(bag, "sharedList"), MOST_ITEMS)
    lent = [field(each, "connection") for each in entries if number(each, "state") == IN_USE]
    return Loans("connection", lent, number(pool, "config", "maxPoolSize"), [bag, *entries])


def _commons_pool(pool: JavaObject) -> Loans | None:
    table = field(pool, "allObjects")
    if not table:
        return None
    entries = elements(table, MOST_ITEMS)
    lent = [field(each, "object") for each in entries if str(field(each, "state")) == "ALLOCATED"]
    return Loans("object", lent, number(pool, "maxTotal"), [table, *entries])


def _tomcat_jdbc(pool: JavaObject) -> Loans | None:
    busy = field(pool, "busy")
    limit = number(pool, "poolProperties", "maxActive")
    return Loans("connection", elements(busy, MOST_ITEMS), limit, [busy]) if busy else None


def _http_components(pool: JavaObject) -> Loans | None:
    """Its limit is for each route."""
    inner = field(pool, "pool") or pool
    leased = field(inner, "leased")
    routes = elements(field(inner, "routeToPool"), MOST_ITEMS) if leased else []
    records = [inner, leased, *routes]
    return Loans("connection", elements(leased, MOST_ITEMS), None, records) if leased else None


READERS: tuple[Callable[[JavaObject], Loans | None], ...] = (
    _hikari,
    _commons_pool,
    _tomcat_jdbc,
    _http_components,
)


def find_lender(graph: Graph, actor: Actor) -> tuple[JavaObject | None, Loans | None]:
    """The pool among the receivers of the waiter's frames: one that is known, or else any."""
    first, last = actor.activity.place or 0, actor.activity.lender or 0
    found = None
    for frame in reversed(actor.frames[first : last + 1]):
        receiver = graph.evidence.receiver(start_of(graph, actor), frame)
        for pool in filter(None, (receiver, field(receiver, "this$0"))):
            found = found or pool
            for read in READERS:
                if loans := read(pool):
                    return pool, loans
    return found, None


def busy_threads(graph: Graph) -> list[Actor]:
    """Those in the middle of something. Platform threads come first in a dump."""
    busy = (each for each in graph.listed if each.frames and each.doing not in ("idle", "carrying"))
    return list(busy)[:MOST_THREADS]


def _has_passed(actor: Actor, waiter: Actor) -> bool:
    """Whether it is further on in a method from which the waiter asks."""
    pairs = zip(reversed(actor.frames), reversed(waiter.frames))
    for shared, (mine, theirs) in enumerate(pairs, 1):
        if mine.method.address != theirs.method.address:
            break
        if mine.line != theirs.line or (mine.line is None and mine.bci != theirs.bci):
            is_near = len(waiter.frames) - shared < (waiter.activity.place or 0) + 2 * LENDER_FRAMES
            return mine.bci > theirs.bci and is_near and not is_plumbing(mine)
    # The same method may be called from elsewhere.
    place = waiter.place
    return place is not None and any(
        frame.method.address == place.method.address
        and frame.line != place.line
        and frame.bci > place.bci
        for frame in actor.frames
    )


def link_passed(graph: Graph, resource: Resource) -> None:
    """A thread that is past the line that asks has most likely been given what it asked for."""
    samples = list({id(each.frames): each for each in resource.waiters}.values())[:LENDER_FRAMES]
    verdicts: dict[int, bool] = {}
    for actor in busy_threads(graph):
        if id(actor.frames) not in verdicts:
            verdicts[id(actor.frames)] = any(_has_passed(actor, each) for each in samples)
        if verdicts[id(actor.frames)]:
            resource.link(actor, "holder", is_inferred=True)


def _with_thread_locals(graph: Graph, actor: Actor) -> Start:
    thread = (
        graph.evidence.object(actor.thread.object) if actor.thread and actor.thread.object else None
    )
    table = field(thread, "threadLocals")
    return start_of(graph, actor)._replace(object=table.address_ if table else 0)


def _note_what_waits_on(
    graph: Graph, resource: Resource, unheld: Sequence[int], loans: Loans
) -> None:
    """A connection that was never closed may still have its transaction's locks."""
    awaited: dict[int, Resource] = {}
    for link in resource.links:
        other = link.target.awaited if isinstance(link.target, Actor) else None
        if other and other.address and other is not resource:
            awaited[other.address] = other
    starts = [Start(object=each) for each in unheld]
    for found in graph.evidence.reach(starts, awaited, depth=3, most_objects=HOLDING_OBJECTS):
        other = awaited.pop(found.target, None)
        if other:
            resource.notes.append(
                f"{other.name}, awaited by {counted(len(other.waiters), 'thread')}, belongs to "
                f"the {loans.noun} at {unheld[found.start]:#x}"
            )


def link_borrowers(graph: Graph, resource: Resource, pool: JavaObject, loans: Loans) -> None:
    lent = {each.address_: each for each in loans.lent if each}
    limit = f" of at most {loans.limit}" if loans.limit and loans.limit > 0 else ""
    resource.state = f"{counted(len(lent), loans.noun)} lent{limit}"
    actors = busy_threads(graph)
    found = graph.evidence.reach(
        [_with_thread_locals(graph, each) for each in actors],
        lent,
        depth=HOLDING_DEPTH,
        most_objects=HOLDING_OBJECTS,
        barriers=[pool.address_, *(each.address_ for each in loans.records)],
    )
    # Threads share many objects, so only the nearest can be its borrower.
    nearest: dict[int, int] = {}
    for each in sorted(found, key=lambda each: each.distance):
        nearest.setdefault(each.target, each.start)
    for index in sorted(set(nearest.values())):
        resource.link(actors[index], "holder", is_inferred=True)
    unheld = [each for each in lent if each not in nearest]
    resource.unheld, resource.noun = len(unheld), loans.noun
    if unheld:
        first = f"the {short_class(lent[unheld[0]].class_name_)} at {unheld[0]:#x}"
        more = f" and {len(unheld) - 1} more" * (len(unheld) > 1)
        resource.notes.append(f"no thread at work refers to {first}{more}")
        _note_what_waits_on(graph, resource, unheld, loans)
    if limit and len(lent) >= (loans.limit or 0):
        return
    # It may make more, and so waits for whichever thread does that.
    name = pool.class_name_
    for actor in actors:
        if actor.awaited is not resource and any(f.method.class_name == name for f in actor.frames):
            resource.link(actor, "user", is_inferred=True)
