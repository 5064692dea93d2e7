"""Pools, semaphores and queues that have nothing free, and waits that nothing is left to end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.waits.activity import INPUT, IO, is_plumbing
from hsprobe.waits.cycles import PINNING, carriers_lines, carriers_summary, step
from hsprobe.waits.evidence import field
from hsprobe.waits.findings import (
    ONE_STOP,
    Finding,
    doing_line,
    doing_lines,
    pool_summary,
    queue_line,
    resource_text,
    sentence,
    threads_wait,
)
from hsprobe.waits.model import Actor, Resource, ThreadPool, by_place, closure, counted, indefinite
from hsprobe.waits.streams import stream_remedy
from hsprobe.waits.threads import start_of

if TYPE_CHECKING:
    from hsprobe.waits.threads import Graph

CALLERS_READ = 2  # a wrapper, and the method that uses it
LOOP_FRAMES = 4


def is_exhausted(pool: ThreadPool) -> bool:
    """A pool with no queue may be meant to run a few tasks for good, unless it is a server's."""
    has_demand = bool(pool.queued or pool.waiters) or pool.sort == "server"
    return has_demand and not pool.goes_on and pool.sort != "names"


def _depends_on_others(start: Resource) -> bool:
    """Whether the waits end outside the process, or at what any running thread might release."""
    ends = (
        each
        for each in closure([start], lambda at: (link.target for link in at.links))
        if not each.links
    )
    return any(
        each.doing in IO | INPUT or each.doing in ("native", "unknown")
        if isinstance(each, Actor)
        else isinstance(each, Resource) and each.kind in ("future", "condition", "latch", "queue")
        for each in ends
    )


def _stands_still(resource: Resource, at_work: Sequence[Actor]) -> bool:
    if resource.goes_on or not at_work:
        return not resource.goes_on
    pools = {each.pool for each in resource.waiters}
    return not _depends_on_others(resource) and not any(each.pool in pools for each in at_work)


def find_exhausted_pools(graph: Graph, at_work: Sequence[Actor]) -> Iterator[Finding]:
    loops = [each for each in graph.pools if each.sort == "event loop" and not each.goes_on]
    for group in by_place(worker for each in loops for worker in each.workers):
        first = group[0]
        if first.doing not in ("unknown", "native"):
            who = (
                f"The event loop {first.name} is"
                if len(group) == 1
                else f"{len(group)} event loops are"
            )
            queued = sum(each.pool.queued or 0 for each in group if each.pool)
            yield Finding(
                "blocked event loop",
                f"{who} blocked in {first.method}",
                [
                    doing_line(group),
                    f"{counted(queued, 'task')} queued, and no I/O is handled meanwhile",
                ],
                group,
                is_inferred=False,
                remedy="Move blocking calls off the event loop",
                actor=first,
            )
    for pool in graph.pools:
        if pool in loops or not is_exhausted(pool) or not _stands_still(pool, at_work):
            continue
        if pool.sort == "carriers":
            lines = list(carriers_lines(pool))
            yield Finding("pinned carriers", carriers_summary(pool), lines, [pool], remedy=PINNING)
            continue
        groups = by_place(pool.workers)
        lines = [queue_line(pool), *pool.notes, *doing_lines(pool.workers)]
        lines += [step(groups[0][0], with_place=False)] if groups[0][0].links else []
        lines += [ONE_STOP] if _depends_on_others(pool) else []
        yield Finding("exhausted pool", pool_summary(pool), lines, [pool], actor=groups[0][0])


def _holders(resource: Resource) -> list[Actor]:
    return [each.target for each in resource.links if isinstance(each.target, Actor)]


def _shortage(resource: Resource) -> Finding:
    waiters, holders, noun = resource.waiters, _holders(resource), resource.noun
    lines = [resource_text(resource), *doing_lines(waiters)]
    if holders:
        making = ", or to be making one" * any(each.kind == "user" for each in resource.links)
        lines.append(f"these seem to hold its {noun}s{making}:")
        lines += (f"  {line}" for line in doing_lines(holders))
    summary = f"{threads_wait(len(waiters))} for {indefinite(noun)} of {resource.label}"
    found = Finding("exhausted resource", summary, lines + resource.notes, [resource])
    if resource.unheld or (resource.unheld is None and not holders):
        count = resource.unheld
        leak = (
            f"{counted(count, noun)} that it lent {'is' if count == 1 else 'are'}"
            if count
            else "they are"
        )
        found.kind = "leaked resource"
        found.cause = f"{leak} held by no thread, and may have leaked"
        found.remedy = f"Give each {noun} back on every path, as in a `finally` block"
    elif holders:
        first = by_place(holders)[0][0]
        found.cause = f"those that have one are {first.phrase} in {first.method}"
        found.actor = first
        found.evidence.append(ONE_STOP)
    if found.cause:
        found.summary += f"; {found.cause}"
    return found


def _is_limit(graph: Graph, semaphore: Resource) -> bool:
    """A semaphore can also be a signal, on which threads wait for work."""
    waiters = semaphore.waiters
    if semaphore.kind != "semaphore" or any(link.kind == "holder" for link in semaphore.links):
        return True
    if any(
        each.pool or each.sources or (each.thread and each.thread.is_virtual) for each in waiters
    ):
        return True
    callers = (
        frame
        for group in by_place(waiters)
        for frame in [each for each in group[0].frames if not is_plumbing(each)][:CALLERS_READ]
    )
    return any(graph.evidence.calls(frame, "release") for frame in callers)


def _takes(graph: Graph, actor: Actor) -> bool:
    """Whether its own loop, which is among its outermost frames, takes from a queue."""
    own = [each for each in actor.frames if not is_plumbing(each)]
    return any(graph.evidence.calls(each, "(take|poll|drainTo)") for each in own[-LOOP_FRAMES:])


def _full_queue(graph: Graph, queue: Resource, producers: Sequence[Actor]) -> Finding:
    users = _holders(queue) or queue.users
    others = "other threads that refer to it:" if users else "no other thread at work refers to it"
    waiting = f"{threads_wait(len(producers))} for room in a full queue"
    found = Finding(
        "full queue",
        f"{waiting} that no thread is emptying",
        [
            resource_text(queue),
            *doing_lines(producers),
            others,
            *(f"  {line}" for line in doing_lines(users)),
        ],
        [queue],
        actor=users[0] if users else producers[0],
    )
    taker = next((group[0] for group in by_place(users) if _takes(graph, group[0])), None)
    if taker:
        found.summary = f"{waiting}: {taker.name}, which empties it, is {taker.phrase}"
        found.evidence += [ONE_STOP] * (taker.doing in IO)
        found.actor, found.remedy = taker, stream_remedy(taker)
    return found


def find_shortages(graph: Graph, at_work: Sequence[Actor]) -> Iterator[Finding]:
    for resource in graph.resources:
        is_lent = resource.kind in ("resource pool", "semaphore", "stamped lock")
        if is_lent and _stands_still(resource, at_work) and _is_limit(graph, resource):
            if resource.kind != "stamped lock":
                yield _shortage(resource)
            elif not at_work:
                yield Finding(
                    "exhausted resource",
                    f"{threads_wait(len(resource.waiters))} for a StampedLock "
                    "that no running thread holds",
                    [
                        resource_text(resource),
                        *doing_lines(resource.waiters),
                        *doing_lines(_holders(resource)),
                    ],
                    [resource],
                    remedy="A StampedLock is not reentrant, and must be released on every path",
                )
        elif resource.kind == "queue" and _stands_still(resource, at_work):
            producers = [each for each in resource.waiters if each.doing == "put"]
            if producers and not any(each.doing in INPUT for each in resource.users):
                yield _full_queue(graph, resource, producers)


def find_orphans(graph: Graph, at_work: Sequence[Actor]) -> Iterator[Finding]:
    """A pool that drops a task, or is shut down with it queued, does not cancel its future."""
    orphans = [each for each in graph.resources if each.is_orphan and _stands_still(each, at_work)]
    # Some other kind of pool may have them, if its threads are all in tasks.
    is_elsewhere = any(
        not each.pool and each.is_in("java.util.concurrent.FutureTask.run") for each in graph.listed
    )
    if orphans and not is_elsewhere:
        waiters = [actor for each in orphans for actor in each.waiters]
        yield Finding(
            "lost task",
            f"{threads_wait(len(waiters))} for a task that no thread runs and no pool has queued",
            [f"{resource_text(orphans[0])} has not started", *doing_lines(waiters)],
            orphans,
            remedy="DiscardPolicy, DiscardOldestPolicy and shutdownNow() drop tasks without "
            "cancelling their futures. Cancel them, or wait with a timeout",
            actor=waiters[0],
        )


def _is_keep_alive(graph: Graph, actor: Actor) -> bool:
    """`new CountDownLatch(1).await()` is a way to keep a thread alive for good."""
    resource, place = actor.awaited, actor.place
    if not resource or not place or resource.kind not in ("latch", "future"):
        return False
    if resource.kind == "latch" and resource.state != "count 1":
        return False
    held = [each for each in graph.evidence.locals_of(start_of(graph, actor), place) if each]
    return all((field(each, "sync") or each).address_ != resource.address for each in held)


def find_standstill(graph: Graph, at_work: Sequence[Actor]) -> Iterator[Finding]:
    """Where nothing runs, nothing is scheduled and no input is awaited, no wait can end."""
    sources = INPUT | IO - {"file read"} | {"native", "unknown"}
    has_source = any(each.doing in sources for each in graph.listed) or any(
        each.has_schedule or each.sort == "event loop" for each in graph.pools
    )
    if at_work or has_source:
        return
    # A program that waits for its standard input may well have daemons that wait for it.
    has_input = any(each.doing == "file read" for each in graph.listed)
    stuck = [
        each
        for each in graph.listed
        if each.doing in ("future", "latch", "barrier", "termination")
        and not (has_input and each.thread and each.thread.is_daemon and not each.sources)
        and not each.is_timed
        and not each.goes_on
        and not (
            each.awaited
            and any(user.goes_on or user.doing == "file read" for user in each.awaited.users)
        )
        and not (each.awaited and each.awaited.links and each.doing != "termination")
    ]
    for group in by_place(stuck):
        first = group[0]
        if not _is_keep_alive(graph, first):
            yield Finding(
                "standstill",
                sentence(
                    f"{first.name if len(group) == 1 else counted(len(group), 'thread')} "
                    f"{'is' if len(group) == 1 else 'are'} {first.phrase} in {first.method}, "
                    "and no thread is left to end the wait"
                ),
                [
                    step(first) if first.links else doing_line(group),
                    "no thread runs, no task is queued or scheduled, and no socket is read",
                ],
                [*group, *{each.awaited for each in group if each.awaited}],
                actor=first,
            )
    yield from _unread_children(graph)
    yield from _idle_after_main(graph)


def _unread_children(graph: Graph) -> Iterator[Finding]:
    for actor in graph.listed:
        frames = (each for each in actor.frames if each.method.name == "waitFor")
        frame = next(frames, None) if actor.doing == "process" else None
        child = graph.evidence.receiver(start_of(graph, actor), frame) if frame else None
        pipes = [field(child, name) for name in ("stdout", "stderr")]
        unread = {each.address_ for each in pipes if each and "Pipe" in each.class_name_}
        readers = (
            [start_of(graph, each) for each in graph.listed if each.doing == "file read"]
            if unread
            else []
        )
        unread -= {
            each.target
            for each in graph.evidence.reach(readers, unread, depth=0, most_objects=1000)
        }
        if unread:
            yield Finding(
                "child process",
                f"{actor.name} waits for a child process whose output no thread reads",
                [
                    doing_line([actor]),
                    f"the child, pid {field(child, 'pid')}, blocks once its pipe is full; "
                    "this process does not show whether it has",
                ],
                [actor],
                remedy="Read both of the child's streams while waiting, or redirect them",
                actor=actor,
            )


def _idle_after_main(graph: Graph) -> Iterator[Finding]:
    alive = [each for each in graph.listed if each.thread and not each.thread.is_daemon]
    rest = [each for each in alive if each.name != '"DestroyJavaVM"']
    if rest and len(rest) < len(alive) and all(each.pool and each.doing == "idle" for each in rest):
        names = sorted({each.pool.label for each in rest if each.pool})
        yield Finding(
            "idle after main",
            f"`main` has returned, and only idle threads of {', '.join(names[:3])} "
            "keep the VM alive",
            [
                *doing_lines(rest),
                "they are not daemon threads, and nothing is left to give them work",
            ],
            rest,
            remedy="Shut the pool down, or give it daemon threads",
        )
