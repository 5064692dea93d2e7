"""Whether the Java heap ran out, and what fills it."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe._dataclasses import replace
from hsprobe._typing import TYPE_CHECKING
from hsprobe.heap.leaks import holder_in_words
from hsprobe.heap.views import type_name
from hsprobe.records import human_size
from hsprobe.report.exhaustion import metaspace, readings
from hsprobe.report.exhaustion.failures import Failure, failures, rank_of, said
from hsprobe.report.exhaustion.records import NEARLY_ALL, Finding, Usage
from hsprobe.report.heap import CLASSES, GC
from hsprobe.report.records import Conclusion, Rank

if TYPE_CHECKING:
    from hsprobe.heap.leaks import Leaks, Suspect
    from hsprobe.report.section import Reader

KIND = "java heap"
FILLING = 0.7  # of the room for old objects, from which on it is worth asking what fills it
LARGE_PILE, LARGE_SHARE, PILE_SHARE_OF_LIMIT, HUGE_PILE = 16 << 20, 0.3, 0.25, 256 << 20
SUSPECTS_NAMED = 3
FIXED_GENERATIONS = ("UseSerialGC", "UseParallelGC", "UseConcMarkSweepGC")
SYMPTOMS = ("gc time", "reference backlog")


def failure_of(reader: Reader) -> Failure | None:
    found = failures(reader)
    unplaced = None if metaspace.is_full(reader) else found.of("inside")
    return found.of("heap") or unplaced


def _room(reader: Reader, limit: int) -> int:
    """For objects that last. Some collectors keep a fixed part of the heap for young ones."""
    if any(readings.flag(reader, name) for name in FIXED_GENERATIONS):
        young = readings.flag(reader, "MaxNewSize") or 0
        return limit - young if young < limit else limit
    return limit


def _lasting(reader: Reader) -> int:
    """At most so many bytes have outlived a collection."""
    gc, classes = reader.get(GC), reader.get(CLASSES)
    if gc is None:
        return 0
    old = sum(each.used for each in gc.regions if each.generation != "young")
    return min(old, classes.bytes) if classes and not classes.problems else old


def is_filling(reader: Reader) -> bool:
    gc = reader.get(GC)
    if failure_of(reader):
        return True
    return bool(gc and gc.max_heap and _lasting(reader) >= FILLING * _room(reader, gc.max_heap))


def _weakly_held(reader: Reader) -> int:
    """The collector clears soft references before it gives up."""
    found = reader.optional("what is weakly held", reader.vm.resources.weakly_held)
    return reader.take(found).bytes if found else 0


def _largest_class(reader: Reader) -> tuple[str, ...]:
    classes = reader.get(CLASSES)
    if not classes or not classes.classes or not classes.bytes:
        return ()
    top = classes.classes[0]
    name = type_name(top.name) if top.name.startswith("[") else top.name
    return (f"{top.bytes / classes.bytes:.0%} of it is in {name}",)


def _humongous_waste(reader: Reader) -> tuple[str, ...]:
    gc = reader.get(GC)
    large = [each for each in gc.regions if each.type.startswith("humongous")] if gc else []
    waste = sum(each.end - each.start - each.used for each in large)
    if not gc or not gc.max_heap or waste < gc.max_heap / 10:
        return ()
    size = human_size(large[0].end - large[0].start)
    return (f"{human_size(waste)} more is lost behind humongous objects, in regions of {size}",)


def _named(suspects: Sequence[Suspect]) -> tuple[str, ...]:
    return tuple(each.description for each in suspects[:SUSPECTS_NAMED])


def _held(suspects: Sequence[Suspect]) -> str:
    if not suspects:
        return ""
    holder = holder_in_words(suspects[0])
    share = sum(each.share for each in suspects if holder_in_words(each) == holder)
    return f", {share:.0%} of it held by {holder}" if share >= LARGE_SHARE else ""


def _with_room(reader: Reader, failure: Failure, usage: Usage) -> Conclusion:
    """The heap refused a request, and is far from full."""
    request = failures(reader).of("request") if failure.is_fatal else None
    summary = "The Java heap ran out earlier, and has room now"
    remedy = "take the core at that moment, with -XX:+CrashOnOutOfMemoryError"
    if failure.is_fatal:
        summary = "One request was too large for the Java heap"
        remedy = "check the size that this code asks for, or raise -Xmx"
    return Conclusion(
        summary,
        (failure.sentence, *said(request), str(usage)),
        "bt --locals" if failure.is_fatal else "heap exceptions",
        KIND,
        rank_of(failure, Rank.EXHAUSTED),
        SYMPTOMS,
        failure.is_inferred or failure.is_fatal,
        remedy,
    )


def _array(reader: Reader, failure: Failure) -> Conclusion:
    request = failures(reader).of("request") if failure.is_fatal else None
    return Conclusion(
        "An array was to be longer than the VM allows",
        (failure.sentence, *said(request)),
        "bt --locals" if failure.is_fatal else "heap exceptions",
        KIND,
        rank_of(failure, Rank.EXHAUSTED),
        remedy="no heap size helps: an array has under 2^31 elements",
    )


def _pile(suspects: Sequence[Suspect], limit: int | None) -> Conclusion | None:
    """A cache that is small beside the heap's limit is no cause for alarm."""
    least = max(LARGE_PILE, min(HUGE_PILE, PILE_SHARE_OF_LIMIT * (limit or 0)))
    if not suspects or suspects[0].retained < least or suspects[0].share < LARGE_SHARE:
        return None
    summary = f"The Java heap may be leaking{_held(suspects)}"
    return Conclusion(summary, _named(suspects), "heap leaks", KIND, is_inferred=True)


def examine(reader: Reader, leaks: Leaks | None, is_thrashing: bool) -> Finding:
    """`is_thrashing`: collections take most of the time, so less than a full heap is too much."""
    gc, failure = reader.get(GC), failure_of(reader)
    limit = gc.max_heap if gc else None
    usage = Usage(KIND, "Java heap", "bytes", gc.used if gc else None, limit, "-Xmx")
    usage = replace(usage, note="garbage included")
    lasting, suspects = _lasting(reader), []
    if leaks:
        weak = 0 if failure else _weakly_held(reader)
        suspects = [each for each in leaks if each.retained > 2 * weak]
    if leaks and not leaks.partial:
        lasting = leaks.reachable_bytes - weak
        usage = replace(usage, used=lasting, note="without garbage")
    room = _room(reader, limit) if limit else None
    if too_long := failures(reader).of("array"):
        return Finding(usage, _array(reader, too_long))
    if failure and gc and room and lasting < room / 3 and not _pile(suspects, limit):
        return Finding(usage, _with_room(reader, failure, usage))
    if not failure and not (room and lasting >= (FILLING if is_thrashing else NEARLY_ALL) * room):
        return Finding(usage, _pile(suspects, limit))
    evidence = [*said(failure), *said(failures(reader).of("request") if failure else None)]
    evidence.append(str(usage))
    if room and room != limit:
        evidence[-1] += f"; the old generation takes at most {human_size(room)}"
    evidence += _humongous_waste(reader)
    evidence += _named(suspects) if leaks else _largest_class(reader)
    is_spread = leaks and not leaks.partial and not _held(suspects)
    return Finding(
        usage,
        Conclusion(
            f"The Java heap {'ran out' if failure else 'is nearly full'}{_held(suspects)}",
            tuple(evidence),
            "heap dominators" if is_spread else "heap leaks",
            KIND,
            rank_of(failure, Rank.NEARLY_EXHAUSTED),
            SYMPTOMS,
            failure.is_inferred if failure else not leaks,
            "raise -Xmx: no one place holds much of it" if is_spread else None,
        ),
    )
