"""Whether the process ran out of memory outside the Java heap, and who holds that."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._typing import TYPE_CHECKING
from hsprobe.records import human_size
from hsprobe.report.exhaustion import limits
from hsprobe.report.exhaustion.failures import failures, rank_of, said
from hsprobe.report.exhaustion.records import NEARLY_ALL, Finding, Usage
from hsprobe.report.native_memory import MEMORY, is_large, written
from hsprobe.report.records import Conclusion, Rank

if TYPE_CHECKING:
    from hsprobe.memory import MemoryUsage
    from hsprobe.report.section import Reader

KIND = "native memory"
# Each has a conclusion of its own, or is as large as a flag makes it.
JUDGED_ELSEWHERE = ("Java heap", "direct buffers", "GC structures", "malloc, ")
NEXT_COMMAND = {
    "Java heap": "heap dominators",
    "direct buffers": "refs direct",
    "mapped buffers": "refs direct",
    "thread stacks": "threads --group",
    "metaspace": "heap loaders",
    "malloc, in use": "malloc owners",
    "malloc, free but retained": "malloc arenas",
}


def _largest(memory: MemoryUsage) -> str:
    top = max(memory, key=written)
    return f"{top.owner} has {human_size(written(top))} of {human_size(written(memory.total))}"


def _next(memory: MemoryUsage) -> str:
    return NEXT_COMMAND.get(max(memory, key=written).owner, "")


def _large_rows(memory: MemoryUsage) -> Iterator[Conclusion]:
    for row in memory:
        size = written(row)
        if not row.owner.startswith(JUDGED_ELSEWHERE) and is_large(memory, size / 2):
            summary = f"Much of the memory is outside the Java heap: {row.owner}"
            evidence = (f"{human_size(size)} of {human_size(written(memory.total))} touched",)
            yield Conclusion(summary, evidence, NEXT_COMMAND.get(row.owner, ""), KIND)


def examine(reader: Reader, is_explained: bool) -> Finding:
    """`is_explained`: another conclusion accounts for an OutOfMemoryError of unknown kind."""
    memory, found = reader.get(MEMORY), failures(reader)
    used = written(memory.total) if memory else None
    usage = Usage(KIND, "process memory", "bytes", used, *limits.memory(reader))
    failure = found.of("native") or (None if is_explained else found.of("outside"))
    if failure:
        request = found.of("request") if failure.is_fatal else None
        evidence = [*said(failure), *said(request), *limits.address_space_lines(reader)]
        evidence += [f"of what is touched, {_largest(memory)}"] if memory and memory.rows else []
        summary, rank = "Native memory ran out", rank_of(failure, Rank.EXHAUSTED)
        conclusion = Conclusion(
            summary, tuple(evidence), "", KIND, rank, ("crash",), failure.is_inferred
        )
        return Finding(usage, conclusion)
    if memory and usage.share >= NEARLY_ALL:
        summary = f"The process has nearly all the memory of {usage.set_by}, and may be killed"
        lines = (str(usage), _largest(memory))
        return Finding(
            usage, Conclusion(summary, lines, _next(memory), KIND, Rank.NEARLY_EXHAUSTED)
        )
    return Finding(usage, next(_large_rows(memory), None) if memory else None)
