"""One thread that holds up others, because it holds what they want or because they need its end."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from hsprobe._typing import TYPE_CHECKING
from hsprobe.waits.activity import INPUT, IO, is_jdk
from hsprobe.waits.cycles import step
from hsprobe.waits.findings import (
    ONE_STOP,
    Finding,
    doing_line,
    doing_lines,
    resource_text,
    sentence,
)
from hsprobe.waits.locks import HELD_KINDS
from hsprobe.waits.model import (
    Actor,
    Resource,
    ThreadPool,
    Vertex,
    behind,
    closure,
    count_threads,
    counted,
)
from hsprobe.waits.streams import stream_remedy

if TYPE_CHECKING:
    from hsprobe.waits.threads import Graph

FEW_WAITERS, MANY_WAITERS = 3, 10
BRIEF_SECONDS = 2
STEPS_SHOWN = 3
ONCE = re.compile(r"\.<clinit>$|\.MethodHandleNatives\.link")
OWN_LOCKS = re.compile(r"^java\.util\.concurrent\.\w*(Queue|Deque)$")
LOCK_FRAMES = 10  # from a thread's park to the method that asked for the lock


def _firm_targets(at: Vertex) -> list[Vertex]:
    return [
        each.target
        for each in at.links
        if not each.is_inferred
        and not each.target.goes_on
        and not isinstance(each.target, ThreadPool)
    ]


def last_in_chain(starts: Sequence[Vertex]) -> list[Actor]:
    """The threads at which the waits from these end."""
    return [
        each
        for each in closure(starts, _firm_targets)
        if isinstance(each, Actor)
        and not each.ended
        and not any(isinstance(t, Actor) or _firm_targets(t) for t in _firm_targets(each))
    ]


def _takes_turns(holder: Actor, waiters: Sequence[Actor]) -> bool:
    """Threads that accept from one socket, or take from one queue, queue up to do so."""
    if holder.doing not in INPUT and holder.doing != "take":
        return False
    methods = {frame.method.address for frame in holder.frames}
    return all(each.place and each.place.method.address in methods for each in waiters)


def _fewest_waiters(holder: Actor, is_at_rest: bool) -> int:
    """How many must wait before it is more than a moment of a sound program."""
    if holder.doing in ("idle", "sleep", "park"):
        return 1
    is_brief = holder.is_timed and (holder.remaining or 0) < BRIEF_SECONDS
    if is_brief or holder.doing == "unknown":
        return MANY_WAITERS
    if is_at_rest:
        return 1
    return MANY_WAITERS if holder.doing in IO or holder.doing == "native" else FEW_WAITERS


def _chain(holder: Actor, lock: Resource) -> Iterator[str]:
    yield doing_line([holder])
    if holder.awaited:
        yield step(holder, with_place=False)
    between = [
        each
        for each in closure([lock], _firm_targets)
        if isinstance(each, Actor) and each is not holder and each.links
    ]
    yield from map(step, between[:STEPS_SHOWN])
    link = next((each for each in lock.links if not each.target.goes_on), None)
    owner = link.target if link else holder
    if isinstance(owner, Actor) and not (link and link.kind == "queue"):
        verb = "runs" if lock.kind == "class initialization" else "holds"
        yield f"{owner.name} {verb} {resource_text(lock)}{_taken_at(owner, lock)}"
    yield from doing_lines(lock.waiters)


def _taken_at(owner: Actor, lock: Resource) -> str:
    for note in reversed(owner.thread.locks) if owner.thread else ():
        if (
            note.object == lock.address
            and note.action == "locked"
            and note.depth < len(owner.frames)
        ):
            return f", taken in {owner.frames[note.depth].method}"
    return ""


def find_stuck_holders(graph: Graph, is_at_rest: bool) -> Iterator[Finding]:
    locks = [each for each in graph.resources if each.kind in HELD_KINDS and not each.goes_on]
    for holder in last_in_chain(locks):
        held_up = behind([holder])
        wanted = [
            each for each in held_up if isinstance(each, Resource) and each.kind in HELD_KINDS
        ]
        if not wanted:
            continue
        lock = max(wanted, key=lambda each: len(each.sources))
        count = count_threads(behind(wanted))
        if count < _fewest_waiters(holder, is_at_rest) or _takes_turns(holder, lock.waiters):
            continue
        what = (
            "a class that is being initialized" if lock.kind == "class initialization" else "a lock"
        )
        doing = f"is {holder.phrase}" + (
            f" in {holder.method}" if holder.activity.lender is None else ""
        )
        is_forgotten = holder.doing == "idle" and holder.pool is not None
        found = Finding(
            "stuck holder",
            sentence(
                f"{holder.name} holds up {counted(count, 'thread')} through {what}, and {doing}"
            ),
            list(_chain(holder, lock)),
            [holder],
            actor=holder,
        )
        if is_forgotten:
            found.kind, found.is_inferred, found.actor = "abandoned lock", False, None
            found.summary = sentence(
                f"{holder.name} went back to its pool without releasing a lock, which holds up "
                + counted(count, "thread")
            )
            found.remedy = "Release the lock on every path, as in a `finally` block"
        elif holder.doing in IO:
            found.evidence.append(ONE_STOP)
            found.remedy = stream_remedy(holder)
        yield found


def _is_momentary(lock: Resource, holders: Sequence[Actor]) -> bool:
    """The JDK links a call site and initializes its classes once, and holds a queue's own lock for
    a few instructions. Threads gather there whenever the holder loses its processor."""
    once = (frame for each in holders for frame in each.frames if is_jdk(frame))
    if any(ONCE.search(str(frame.method)) for frame in once):
        return True
    inner = takewhile(is_jdk, lock.waiters[0].frames if lock.waiters else ())
    is_own = any(OWN_LOCKS.search(frame.method.class_name) for frame in islice(inner, LOCK_FRAMES))
    return is_own and all(each.frames and is_jdk(each.frames[0]) for each in holders)


def find_contention(graph: Graph, at_work: Sequence[Actor]) -> Iterator[Finding]:
    """A lock that changes hands leaves other threads running, so it counts only where none is."""
    for lock in graph.resources:
        if (
            lock.kind in HELD_KINDS
            and lock.goes_on
            and lock.links
            and len(lock.sources) >= MANY_WAITERS
        ):
            ahead = closure([lock], lambda at: (each.target for each in at.links))
            holders = [each for each in ahead if isinstance(each, Actor)]
            if holders and set(at_work) <= set(holders) and not _is_momentary(lock, holders):
                first, waiters = holders[0], lock.waiters
                yield Finding(
                    "contention",
                    f"{len(waiters)} threads wait for one lock",
                    [
                        f"{first.name} holds {resource_text(lock)}{_taken_at(first, lock)}",
                        *doing_lines(holders),
                        *doing_lines(waiters),
                        ONE_STOP,
                    ],
                    [lock, *waiters],
                    is_inferred=False,
                    actor=holders[-1],
                )


def find_stuck_exit(graph: Graph) -> Iterator[Finding]:
    for actor in graph.listed:
        if actor.doing == "join" and actor.links and actor.is_in("java.lang.Shutdown.runHooks"):
            hook = actor.links[0].target
            if isinstance(hook, Actor):
                ends = [each for each in last_in_chain([hook]) if each is not hook]
                lines = [f"{actor.name} is running the shutdown hooks", doing_line([hook])]
                lines += [step(hook, with_place=False)] if hook.links else []
                yield Finding(
                    "shutdown",
                    f"The VM is exiting, and waits for the shutdown hook {hook.name}",
                    [*lines, *doing_lines(ends)],
                    [hook, actor, *ends],
                    is_inferred=False,
                    actor=hook,
                )
