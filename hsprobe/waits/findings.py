"""A possible cause of a hang, and the sentences that its evidence is made of."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING
from hsprobe.waits.activity import frame_text, is_plumbing
from hsprobe.waits.model import Actor, Resource, ThreadPool, Vertex, by_place, counted, some

if TYPE_CHECKING:
    from hsprobe.stacks.records import Frame

# This only chooses the frames to show. No conclusion rests on it.
LIBRARIES = tuple(
    f"{name}."
    for name in """ch.qos com.alibaba com.google com.mchange com.mongodb com.mysql com.zaxxer
    io.grpc io.lettuce io.micrometer io.netty io.opentelemetry io.undertow io.vertx jakarta javax
    kotlin kotlinx okhttp3 okio oracle org.apache org.eclipse org.h2 org.hibernate org.jboss
    org.mariadb org.postgresql org.slf4j org.springframework reactor redis scala""".split()
)
PLACES_SHOWN = 3
ONE_STOP = "one stop cannot tell slow from stuck: compare a second, taken some seconds later"


@dataclass
class Finding:
    kind: str
    summary: str
    evidence: list[str]
    causes: Sequence[Vertex]
    is_inferred: bool = True
    remedy: str | None = None
    actor: Actor | None = None  # whose stack shows most
    cause: str | None = None  # the summary's end, which can follow that of an exhausted pool


def threads_wait(count: int) -> str:
    return f"{count} threads wait" if count != 1 else "A thread waits"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def clause(text: str) -> str:
    return text[:1].lower() + text[1:]


def caller_of(actor: Actor) -> Frame | None:
    """The application's frame that called the library in which it waits."""
    frames = (each for each in actor.frames if not is_plumbing(each))
    found = next(
        (each for each in frames if not each.method.class_name.startswith(LIBRARIES)), None
    )
    return None if found is actor.place else found


def doing_line(group: Sequence[Actor]) -> str:
    """For threads that do one thing at one line."""
    first = group[0]
    who = f"{first.name} is" if len(group) == 1 else f"{len(group)} threads ({some(group)}) are"
    pinned = first.thread.pinned if first.thread else None
    why = f", pinned ({pinned})" if pinned else ""
    outer = caller_of(first)
    called = f", called from {frame_text(outer)}" if outer else ""
    is_said = first.activity.lender is not None and outer
    where = "" if is_said or (first.doing == "idle" and first.pool) else first.where
    where += called
    return f"{who} {first.phrase}{why}{where}"


def doing_lines(actors: Iterable[Actor]) -> Iterator[str]:
    groups = by_place(actors)
    yield from map(doing_line, groups[:PLACES_SHOWN])
    if rest := groups[PLACES_SHOWN:]:
        yield f"{counted(sum(map(len, rest)), 'more thread')} elsewhere"


def resource_text(resource: Resource) -> str:
    return resource.name + (f" ({resource.state})" if resource.state else "")


def working(pool: ThreadPool) -> list[Actor]:
    """Its workers, with each carrier's virtual thread in its place."""
    return [
        each.links[0].target
        if each.doing == "carrying" and each.links and isinstance(each.links[0].target, Actor)
        else each
        for each in pool.workers
    ]


def pool_summary(pool: ThreadPool) -> str:
    """Such as "All 20 exec threads wait, 16 in HikariPool.getConnection"."""
    workers = working(pool)
    ((method, most),) = Counter(each.method for each in workers).most_common(1)
    if len(workers) == 1:
        return f"The only {pool.label} thread waits in {method}"
    where = f" in {method}" if most == len(workers) else f", {most} in {method}"
    return f"All {len(workers)} {pool.label} threads wait{where}"


def queue_line(pool: ThreadPool) -> str:
    queued = (
        "its queue cannot be read" if pool.queued is None else f"{counted(pool.queued, 'task')} "
    )
    queued += "" if pool.queued is None else "overdue" if pool.has_schedule else "queued"
    limit = f" of at most {pool.limit}" if pool.limit else ""
    return f"{pool.name} has {counted(len(pool.workers), 'thread')}{limit}, none idle; {queued}"
