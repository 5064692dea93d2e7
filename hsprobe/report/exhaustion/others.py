"""The resources of which a core tells only that they ran out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from hsprobe._typing import TYPE_CHECKING
from hsprobe.report.exhaustion import readings
from hsprobe.report.exhaustion.failures import failures, rank_of, trace_of
from hsprobe.report.exhaustion.records import Finding, counted
from hsprobe.report.heap import CLASSES
from hsprobe.report.records import Conclusion, Rank

if TYPE_CHECKING:
    from hsprobe.report.section import Reader

OVERFLOW = "java.lang.StackOverflowError"
ERRORS_READ = 3  # the VM keeps a spare one, which has no trace


def _recursion(reader: Reader) -> Conclusion | None:
    counts, classes = readings.counts(reader), reader.get(CLASSES)
    if not counts or not counts.stack_overflows:
        return None
    heap, evidence, place = reader.vm.heap, [], ""
    errors = reader.optional("its errors", lambda: heap.objects(OVERFLOW)) if classes else None
    for address in reader.take(errors).addresses[-ERRORS_READ:] if errors else ():
        for frame, times in Counter(trace_of(reader, address)).most_common(1):
            place = f" in {frame.class_name}.{frame.method}"
            evidence = [f"{times:,} frames of its trace are at {frame}"]
    how_often = counted(counts.stack_overflows, "time")
    return Conclusion(
        f"A thread ran out of stack{place}",
        (f"the VM has thrown StackOverflowError {how_often}", *evidence),
        "heap exceptions" if evidence else "events --log exc",
        "java stack",
        Rank.SYMPTOM,
        remedy="bound the recursion, or raise -Xss",
    )


def examine(reader: Reader) -> Iterator[Finding]:
    yield Finding(None, _recursion(reader))
    if failure := failures(reader).of("disk"):
        rank = rank_of(failure, Rank.EXHAUSTED)
        summary = "A file system was full"
        yield Finding(
            None, Conclusion(summary, (failure.sentence,), "heap exceptions", "disk", rank)
        )
