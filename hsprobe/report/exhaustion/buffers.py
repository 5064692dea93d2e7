"""Whether direct memory or the kernel's mappings ran out, and what holds the buffers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import InputError
from hsprobe.records import human_size
from hsprobe.report.exhaustion import limits, readings
from hsprobe.report.exhaustion.failures import failures, rank_of, said
from hsprobe.report.exhaustion.records import NEARLY_ALL, Finding, Usage, counted
from hsprobe.report.heap import CLASSES, GC, can_search
from hsprobe.report.native_memory import MEMORY, is_large
from hsprobe.report.records import EVIDENCE_LINES, Conclusion, Rank

if TYPE_CHECKING:
    from hsprobe.refs.records import BufferGroup, Direct
    from hsprobe.report.section import Reader
    from hsprobe.topics import Topics

KIND, MAPPINGS = "direct memory", "memory mappings"
DEFAULT_MAX_MAP_COUNT = 65530
UNCOUNTED_MAPPINGS = 8  # a list of them has a few that the kernel does not count
MANY_BUFFERS = 20_000
PER_THREAD = "thread "
GARBAGE = "held by unreachable buffers"
NIO_CACHE = "sun.nio.ch.Util$BufferCache"


def _direct(vm: Topics) -> Direct:
    return vm.refs.direct()


def _groups(reader: Reader, *, mapped: bool) -> list[BufferGroup]:
    if not can_search(reader.get(CLASSES)):
        return []
    found = reader.optional("the buffers' holders", lambda: reader.once(_direct))
    groups = [each for each in found.groups if each.mapped == mapped] if found else []
    return sorted(groups, key=lambda each: -(each.count if mapped else each.capacity))


def _cached_by_nio(reader: Reader) -> list[int]:
    """The bytes in each thread's cache of the buffers that NIO copies heap buffers through."""
    try:
        caches = reader.take(reader.vm.heap.objects(NIO_CACHE))
    except InputError:  # the class is not loaded
        return []
    sizes = (sum(each.capacity for each in cache.buffers if each) for cache in caches)
    return [size for size in sizes if size]


def _lines(groups: Sequence[BufferGroup], noun: str) -> Iterator[tuple[int, int, str, str]]:
    """The bytes and the count, who holds them, and a sentence. Threads count as one holder."""
    threads = [each for each in groups if (each.holder or "").startswith(PER_THREAD)]
    rows = [([each], each.holder) for each in groups if len(threads) < 2 or each not in threads]
    if len(threads) > 1:
        rows.append((threads, f"{len(threads):,} threads, such as {threads[0].holder}"))
    for members, holder in rows:
        size, count = sum(it.capacity for it in members), sum(it.count for it in members)
        amount = f"{human_size(size)} in {counted(count, noun)}"
        amount += "" if members[0].has_cleaner else " with no cleaner"
        if holder:
            yield size, count, f"held by {holder}", f"{amount}: {holder}"
        else:
            waiting = f"{amount}: unreachable, and freed only after a collection"
            yield size, count, GARBAGE, waiting


def examine(reader: Reader) -> Finding:
    memory, gc = reader.get(MEMORY), reader.get(GC)
    used = memory["direct buffers"].committed if memory else None
    limit = readings.flag(reader, "MaxDirectMemorySize")
    set_by = "-XX:MaxDirectMemorySize" if limit else "the default -XX:MaxDirectMemorySize"
    limit = limit or (gc.max_heap if gc else None)
    usage = Usage(KIND, "direct memory", "bytes", used, limit, set_by)
    failure, is_full = failures(reader).of("direct"), usage.share >= NEARLY_ALL
    is_much = is_large(memory, used or 0)
    classes = reader.get(CLASSES)
    is_numerous = any(
        row.name == "java.nio.DirectByteBuffer$Deallocator" and row.instances >= MANY_BUFFERS
        for row in classes or ()
    )
    if not (failure or is_full or is_much or is_numerous):
        return Finding(usage)
    rows = sorted(_lines(_groups(reader, mapped=False), "buffer"), reverse=True)
    is_garbage = bool(rows) and rows[0][2] == GARBAGE
    cannot_collect = is_garbage and readings.flag(reader, "DisableExplicitGC")
    if is_garbage and not (failure or cannot_collect or is_much):
        return Finding(usage)  # the JDK collects when it reaches the limit
    is_full = is_full and (not is_garbage or bool(cannot_collect))
    if failure or is_full:
        summary = f"Direct memory {'ran out' if failure else 'is nearly full'}"
    elif is_much:
        summary = f"Direct buffers take {human_size(used or 0)}"
    elif most := [row for row in rows if row[1] >= MANY_BUFFERS and row[2] != GARBAGE]:
        summary, rows = f"{most[0][1]:,} direct buffers may be a leak", most
    else:
        return Finding(usage)
    remedy, holder = None, rows[0][2] if rows else None
    is_threads = rows and "thread" in rows[0][2] and not is_garbage
    cached = (
        reader.optional("NIO's buffers", lambda: _cached_by_nio(reader)) if is_threads else None
    )
    if cannot_collect:
        remedy = "drop -XX:+DisableExplicitGC, which keeps the JDK from collecting them"
    elif rows and "netty" in rows[0][2]:
        remedy = "-Dio.netty.leakDetection.level=paranoid finds a ByteBuf that is not released"
    elif cached and 2 * sum(cached) > rows[0][0]:
        holder = (
            f"held by the temporary buffers that NIO caches in {counted(len(cached), 'thread')}"
        )
        remedy = (
            "set -Djdk.nio.maxCachedBufferSize=262144, or give channels smaller heap buffers: "
            "NIO copies each to a direct buffer of its size, which the thread keeps"
        )
    lines = [row[3] for row in rows[:EVIDENCE_LINES] if row[0] >= rows[0][0] / 20]
    if len(lines) == 1 and rows[0][2] != GARBAGE:  # the summary names the holder
        lines = [f"it holds {lines[0].partition(': ')[0]}"]
    return Finding(
        usage,
        Conclusion(
            summary + (f", {holder}" if holder else ""),
            (*said(failure), str(usage), *lines),
            "refs direct" if len(rows) != 1 else "",
            KIND,
            rank_of(failure, Rank.NEARLY_EXHAUSTED if is_full else Rank.SUSPECT),
            ("gc time", "native memory"),
            not (failure or is_full or is_much),
            remedy,
        ),
    )


def examine_mappings(reader: Reader) -> Finding:
    counts, found = readings.counts(reader), failures(reader)
    count = counts.mappings if counts else None
    limit = (
        DEFAULT_MAX_MAP_COUNT
        if (count or 0) <= DEFAULT_MAX_MAP_COUNT + UNCOUNTED_MAPPINGS
        else None
    )
    usage = Usage(MAPPINGS, MAPPINGS, "count", count, limit, "the usual vm.max_map_count")
    is_full = usage.share >= NEARLY_ALL
    failure = found.of("mappings") or (
        found.of("native", "threads", "outside") if is_full else None
    )
    if not (failure or is_full):
        return Finding(usage)
    rows = sorted(_lines(_groups(reader, mapped=True), "mapped buffer"), key=lambda row: -row[1])
    if is_full:
        rows = [row for row in rows if row[1] >= (count or 0) / 10]
        summary = f"Memory mappings {'ran out' if failure else 'are nearly used up'}"
        remedy = "map fewer files, or raise vm.max_map_count"
    else:
        summary, remedy = "A file could not be mapped", None
    evidence = [*said(failure), *[str(usage)] * is_full, *(row[3] for row in rows[:EVIDENCE_LINES])]
    return Finding(
        usage,
        Conclusion(
            summary + (f", {rows[0][2]}" if rows and is_full else ""),
            (*evidence, *(() if is_full else limits.address_space_lines(reader))),
            "refs direct" if rows else "",
            MAPPINGS,
            rank_of(failure, Rank.NEARLY_EXHAUSTED),
            ("native memory",) + ("threads",) * bool(rows and is_full),
            is_full,
            remedy,
        ),
    )
