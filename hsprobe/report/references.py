"""The sections on java.lang.ref, and what a backlog there means."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.report.records import (
    EVIDENCE_LINES,
    Conclusion,
    Rank,
    References,
    RuledOut,
    Triage,
    Verdict,
)
from hsprobe.report.section import Block, Reader, Section

if TYPE_CHECKING:
    from hsprobe.refs.records import Count, Discovered, Queue

MOST_QUEUES = 10
LONG_QUEUE, HUGE_QUEUE = 1000, 200_000
LARGE_PILE = 16 << 20
FINALIZER_QUEUE = "java.lang.ref.Finalizer.queue"
JDK_STATICS = ("static java.", "static jdk.", "static sun.", "static com.sun.")
# What runs short while finalizers and cleaners do not run.
UNFREED = ("java heap", "gc time", "direct memory", "file descriptors", "malloc")


def _read_references(reader: Reader) -> References:
    queues = [each for each in reader.take(reader.vm.refs.queues()) if each.length]
    return References(reader.take(reader.vm.refs.pending()), tuple(queues[:MOST_QUEUES]))


def _references(found: References) -> Block:
    rows = [
        (
            q.length,
            q.owners[0].name if q.owners else hex(q.address),
            q.classes[0].name if q.classes else None,
        )
        for q in found.queues
    ]
    longest = max([found.pending.length, *(each.length for each in found.queues)])
    headings = [">Queued", "Owner", "Mostly"]
    return Block([f"{found.pending.length} pending"], headings, rows, longest < LONG_QUEUE)


def _read_discovered(reader: Reader) -> Discovered:
    return reader.take(reader.vm.refs.discovered())


def _discovered(found: Discovered) -> Block:
    return Block(
        [
            f"The {each.name} processor has {sum(row.length for row in each.lists)} references "
            f"in the lists of {each.max_degree} worker{'s' * (each.max_degree != 1)}"
            for each in found
        ],
        is_quiet=not any(row.length for each in found for row in each.lists),
    )


REFERENCES = Section("references", "Reference backlog", _read_references, _references)
DISCOVERED = Section("discovered", "Discovered references", _read_discovered, _discovered)


def _blocked_consumers(found: Triage) -> Iterator[Conclusion]:
    for each in found.threads.blocked_consumers if found.threads else ():
        # The top frames are the JDK's way of waiting, and do not say which line waits.
        called = [frame.partition("(")[0] for frame in each.frames]
        end = called.index(each.working_in) + 1 if each.working_in in called else EVIDENCE_LINES
        evidence = (f'thread "{each.name}" is {each.state}', *each.frames[:end][-EVIDENCE_LINES:])
        yield Conclusion(
            f"{each.working_in} is blocking the {each.name} thread",
            evidence,
            "refs finalizers",
            "blocked finalizer",
            Rank.STOPPED,
            (*UNFREED, "finalizer backlog", "reference backlog"),
        )


def _is_harmful(queue: Queue, found: Triage) -> bool:
    """A map empties its queue when it is next used, and a reader catches up after a collection."""
    owner = queue.owners[0] if queue.owners else None
    if owner is None or queue.length >= HUGE_QUEUE:
        return queue.length >= HUGE_QUEUE
    if owner.name.endswith(FINALIZER_QUEUE):
        return _is_finalizer_behind(queue, found)
    is_own_static = owner.address is None and not owner.name.startswith(JDK_STATICS)
    return is_own_static and queue.length >= LONG_QUEUE and not queue.waiting_threads


def _is_finalizer_behind(queue: Queue, found: Triage) -> bool:
    """It matters once what waits there fills the heap."""
    top = found.leaks[0] if found.leaks else None
    fills_heap = top and "Finalizer" in top.description and top.retained >= LARGE_PILE
    return queue.length >= LONG_QUEUE and bool(fills_heap)


def _mostly(classes: Sequence[Count]) -> tuple[str, ...]:
    return tuple(f"{each.count} are {each.name}" for each in classes[:EVIDENCE_LINES])


def _backlog(found: Triage) -> Iterator[Conclusion]:
    if found.references is None:
        return
    kind = "reference backlog"
    for queue in found.references.queues:
        if not _is_harmful(queue, found):
            continue
        owner = queue.owners[0].name if queue.owners else f"the queue at {queue.address:#x}"
        if owner.endswith(FINALIZER_QUEUE):
            summary = f"The Finalizer thread has fallen behind, by {queue.length:,} objects"
            evidence = _mostly(queue.classes)
            yield Conclusion(
                summary, evidence, "refs finalizers", "finalizer backlog", Rank.SYMPTOM, UNFREED
            )
        else:
            summary = f"{queue.length} references wait in {owner}"
            yield Conclusion(summary, _mostly(queue.classes), "refs queues", kind, Rank.SYMPTOM)
    pending = found.references.pending
    if pending.length >= HUGE_QUEUE:
        summary = f"{pending.length} references wait for the Reference Handler"
        yield Conclusion(summary, _mostly(pending.classes), "refs pending", kind, Rank.SYMPTOM)


def conclude(found: Triage) -> Iterator[Verdict]:
    conclusions = [*_blocked_consumers(found), *_backlog(found)]
    yield from conclusions
    if found.threads and found.references and not conclusions:
        reason = "no blocked finalizer or cleaner, and no harmful backlog of references"
        yield RuledOut("reference backlog", reason)
