"""Threads that can never go on: cycles, and locks whose holders have ended."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.waits.findings import (
    Finding,
    doing_lines,
    pool_summary,
    queue_line,
    resource_text,
    threads_wait,
    working,
)
from hsprobe.waits.locks import HELD_KINDS
from hsprobe.waits.model import (
    Actor,
    Link,
    Resource,
    ThreadPool,
    Vertex,
    components,
    counted,
    deadlocked,
    indefinite,
)

if TYPE_CHECKING:
    from hsprobe.stacks.records import Deadlock
    from hsprobe.waits.threads import Graph

MOST_STEPS = 6
RELATIONS = {
    "owner": "which {} holds",
    "reader": "whose read lock {} holds",
    "queue": "behind {}",
    "runner": "which {} runs",
    "queued": "whose task is queued in {}",
    "holder": "which {} seems to hold",
    "user": "which {} refers to, and may be the one to release",
    "consumer": "which {} empties",
    "worker": "and so for {}",
}
PINNING = (
    "Up to JDK 23 a virtual thread that blocks inside `synchronized` keeps its carrier, and in "
    "every release one that blocks under a native frame does. Block outside them, or use a "
    "ReentrantLock"
)


def _name(vertex: Vertex) -> str:
    return vertex.name if isinstance(vertex, (Actor, Resource)) else ""


def step(actor: Actor, inside: set[Vertex] | None = None, *, with_place: bool = True) -> str:
    """What it waits for, and who has that."""
    resource = actor.awaited
    who = f"{actor.name}{actor.where}," if with_place and actor.where else actor.name
    if resource is None:
        return f"{who} waits for {_name(actor.links[0].target)} to end"
    links = [each for each in resource.links if inside is None or each.target in inside]
    text = f"{who} waits for {resource_text(resource)}"
    if links and not isinstance(resource, ThreadPool):
        more = f" (with {len(links) - 1} more)" * (len(links) > 1)
        relation = "which {} runs" if resource.kind == "class initialization" else None
        text += ", " + (relation or RELATIONS[links[0].kind]).format(_name(links[0].target) + more)
    return text


def _deadlock_summary(count: int) -> str:
    return f"{count} threads are deadlocked" if count > 1 else "A thread is deadlocked on itself"


def _circumstances(actors: Sequence[Actor]) -> Iterator[str]:
    if any(each.is_timed for each in actors):
        yield "a wait in the cycle has a timeout, which will end it"
    for each in actors:
        if each.is_in("java.lang.Shutdown.runHooks"):
            yield f"{each.name} is running the shutdown hooks, so the VM cannot exit"


def _known_deadlock(graph: Graph, deadlock: Deadlock) -> Finding | None:
    """One that `threads` shows too."""
    actors = [graph.actor(each.thread) for each in deadlock.steps]
    first = actors[0]
    is_self_join = len(actors) == 1 and deadlock.steps[0].relation == "join"
    if is_self_join and all(each is first for each in first.sources):
        return None  # a way to keep a server's main thread alive
    awaited = [each.awaited for each in actors if each.awaited]
    inside: set[Vertex] = {*actors, *awaited}
    lines = [
        step(actor, inside) if actor.links else str(each)
        for each, actor in zip(deadlock.steps, actors)
    ]
    is_upgrade = len(actors) == 1 and deadlock.steps[0].relation == "reader"
    remedy = "A read lock cannot be upgraded: release it before taking the write lock"
    lines += _circumstances(actors)
    return Finding(
        "deadlock",
        _deadlock_summary(len(actors)),
        lines,
        [*actors, *awaited],
        is_inferred=False,
        remedy=remedy if is_upgrade else None,
    )


def carriers_summary(pool: ThreadPool) -> str:
    count = len(pool.workers)
    who = f"All {count} carrier threads are" if count > 1 else "The only carrier thread is"
    is_pinned = any(each.thread and each.thread.pinned for each in working(pool))
    how = "pinned" if is_pinned else "blocked"
    return f"{who} held by {how} virtual threads, so no other virtual thread can run"


def carriers_lines(pool: ThreadPool) -> Iterator[str]:
    yield from doing_lines(working(pool))
    for actor in working(pool)[:1]:
        thread = actor.thread
        depth = (
            next((n.depth for n in thread.locks if n.action == "locked"), None) if thread else None
        )
        if thread and thread.pinned == "monitor" and depth is not None:
            yield f"{actor.name} entered a monitor in {thread.frames[depth].method}"
    ready = max(pool.queued or 0, len(pool.waiters))
    yield f"{counted(ready, 'virtual thread')} ready to run, with no carrier"


def _cycle(members: Sequence[Vertex], is_inferred: bool) -> Finding:
    inside = set(members)
    actors = [each for each in members if isinstance(each, Actor) and each.doing != "carrying"]
    pools = [each for each in members if isinstance(each, ThreadPool)]
    lender = next(
        (each for each in members if isinstance(each, Resource) and each.links[0].kind == "holder"),
        None,
    )
    waiting = [each for each in actors if each.doing != "carrier"]
    # The workers of a pool all wait alike, so one of each sort stands for the rest.
    samples = list(
        {each.where if pools or lender else each.name: each for each in waiting[::-1]}.values()
    )[::-1]
    lines = [step(each, inside) for each in samples[:MOST_STEPS]]
    if len(samples) < len(waiting):
        lines.append(f"the same holds for {counted(len(waiting) - len(samples), 'more thread')}")
    if len(samples) > MOST_STEPS:
        lines.append(f"and {counted(len(samples) - MOST_STEPS, 'more step')}")
    found = Finding("deadlock", _deadlock_summary(len(actors)), lines, members, is_inferred)
    if carriers := next((each for each in pools if each.sort == "carriers"), None):
        found.kind, found.summary, found.remedy = (
            "pinned carriers",
            carriers_summary(carriers),
            PINNING,
        )
        found.evidence = [*carriers_lines(carriers), *lines[:1]]
    elif pools:
        own = "its own pool" if len(pools[0].workers) == 1 else "their own pool"
        where = own if len(pools) == 1 else "pools that wait for each other"
        found.kind = "pool deadlock"
        found.summary = f"{pool_summary(pools[0])}, for work that is queued in {where}"
        found.evidence += map(queue_line, pools)
        found.remedy = (
            "A task must not wait for another in a bounded pool: give the inner tasks a pool of "
            "their own, or chain them"
        )
    elif lender:
        found.kind = "pool deadlock"
        who = f"{len(actors)} threads each hold" if len(actors) > 1 else "A thread holds"
        found.summary = (
            f"{who} {indefinite(lender.noun)} of {lender.label}, "
            f"and wait{'s' * (len(actors) == 1)} for another"
        )
        found.remedy = (
            f"Give back one {lender.noun} before asking for the next, or allow more of them than "
            "there are threads"
        )
    found.evidence += _circumstances(actors)
    found.actor = actors[0] if actors else None
    return found


def find_cycles(graph: Graph, is_at_rest: bool) -> Iterator[Finding]:
    known: set[Vertex] = set()
    for deadlock in graph.dump.deadlocks:
        known.update(graph.actor(each.thread) for each in deadlock.steps)
        if found := _known_deadlock(graph, deadlock):
            yield found

    def counts(source: Vertex, link: Link) -> bool:
        # A join with a timeout is a way to poll. Where threads run, any of them may do the release.
        is_polling = link.kind == "joins" and isinstance(source, Actor) and source.is_timed
        return not is_polling and (is_at_rest or link.kind != "user")

    stuck = deadlocked(graph.vertices, counts)

    def targets(at: Vertex) -> list[Vertex]:
        return [each.target for each in at.links if each.target in stuck and counts(at, each)]

    for members in components([each for each in graph.vertices if each in stuck], targets):
        inside = set(members)
        if known.isdisjoint(inside):
            links = (link for each in members for link in each.links if link.target in inside)
            yield _cycle(members, any(each.is_inferred for each in links))


def find_abandoned(graph: Graph) -> Iterator[Finding]:
    for holder in graph.others:
        lock = holder.sources[0] if holder.ended else None
        if isinstance(lock, Resource) and lock.kind in HELD_KINDS:
            waiters = lock.waiters
            what = "read-locked" if lock.links[-1].kind == "reader" else "held"
            yield Finding(
                "abandoned lock",
                f"{threads_wait(len(waiters))} for a lock whose holder has ended",
                [
                    f"{resource_text(lock)} is {what} by {holder.name}, which has ended",
                    *doing_lines(waiters),
                ],
                [holder, lock],
                is_inferred=False,
                remedy="Release the lock on every path, as in a `finally` block",
            )
