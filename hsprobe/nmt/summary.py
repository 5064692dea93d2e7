"""From NMT's raw counters to the totals that its own report gives."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe import _core
from hsprobe._dataclasses import dataclass, replace
from hsprobe.errors import CorruptError
from hsprobe.records import Address, Problem, Result

HEADER_BYTES = 16
FOOTER_BYTES = 2


@dataclass(frozen=True)
class Counter:
    size: int
    count: int
    peak_size: int | None
    peak_count: int | None
    address: Address


@dataclass(frozen=True)
class Mapped:
    reserved: int
    committed: int
    peak: int | None  # of `committed`
    address: Address


@dataclass(frozen=True)
class Space:
    reserved: int
    committed: int
    used: int
    free: int | None


@dataclass(frozen=True)
class Metaspace:
    metadata: Space | None
    class_space: Space | None


@dataclass(frozen=True)
class RawTag:
    name: str
    id: str
    malloc: Counter
    arena: Counter
    mmap: Mapped


@dataclass(frozen=True)
class RawTotals:
    detail: bool
    tags: tuple[RawTag, ...]
    overall: Counter
    overall_is_headers: bool


@dataclass(frozen=True)
class RawFile:
    committed: tuple[int, ...]


@dataclass(frozen=True)
class RawReport:
    totals: RawTotals
    files: tuple[RawFile, ...]
    metaspace: Metaspace
    instance_classes: int | None
    array_classes: int | None
    threads: int | None
    shared_read_only: int | None
    stack_estimate: int | None
    prints_malloc_total: bool
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class TagSummary:
    name: str
    id: str
    reserved: int
    committed: int
    malloc: Counter
    arena: Counter
    mmap: Mapped


@dataclass(frozen=True)
class Summary(Result):
    """As in jcmd's report, Thread includes the stacks and Native Memory Tracking the overhead."""

    level: str  # "summary" or "detail"
    reserved: int
    committed: int
    malloc: Counter | None  # over all tags, where the VM's own report has it
    tracking_overhead: int
    threads: int
    stacks: Mapped  # its committed size dates from the VM's last report
    stacks_committed_estimate: int | None
    instance_classes: int | None
    array_classes: int | None
    metaspace: Metaspace
    shared_read_only: int | None
    tags: tuple[TagSummary, ...]

    def __iter__(self) -> Iterator[TagSummary]:
        return iter(self.tags)


def _adjusted(tag: RawTag, in_files: int, arena_bytes: int) -> RawTag:
    if in_files:
        committed = tag.mmap.committed + in_files
        peak = None if tag.mmap.peak is None else max(tag.mmap.peak, committed)
        tag = replace(tag, mmap=replace(tag.mmap, committed=committed, peak=peak))
    if tag.id == "mtChunk":
        # Chunks in use count under their arenas' tags. The VM takes them off as one block.
        left = replace(
            tag.malloc,
            size=max(tag.malloc.size - arena_bytes, 0),
            count=max(tag.malloc.count - 1, 0),
        )
        tag = replace(tag, malloc=left)
    return tag


def summarize(raw: RawReport, release: int) -> Summary:
    totals = raw.totals
    arena_bytes = sum(tag.arena.size for tag in totals.tags)
    tags = {
        tag.id: _adjusted(tag, sum(file.committed[index] for file in raw.files), arena_bytes)
        for index, tag in enumerate(totals.tags)
        if tag.name
    }
    if "mtThreadStack" not in tags:
        raise CorruptError("NMT's table of tag names is damaged: Thread Stack is not in it")
    blocks = sum(tag.malloc.count for tag in tags.values())
    per_block = HEADER_BYTES + FOOTER_BYTES * _core.release_has(release, "NMT_FOOTER_COUNTED")
    overhead = totals.overall.size if totals.overall_is_headers else blocks * per_block
    stacks = tags.pop("mtThreadStack")
    extras = {
        "mtThread": (stacks.mmap.reserved, stacks.mmap.committed),
        "mtNMT": (overhead, overhead),
    }

    def summary_of(tag: RawTag) -> TagSummary:
        allocated = tag.malloc.size + tag.arena.size
        more_reserved, more_committed = extras.get(tag.id, (0, 0))
        reserved = allocated + tag.mmap.reserved + more_reserved
        committed = allocated + tag.mmap.committed + more_committed
        return TagSummary(tag.name, tag.id, reserved, committed, tag.malloc, tag.arena, tag.mmap)

    rows = tuple(map(summary_of, tags.values()))
    allocated = overhead + sum(row.malloc.size + row.arena.size for row in rows)
    return Summary(
        problems=raw.problems,
        level="detail" if totals.detail else "summary",
        reserved=sum(row.reserved for row in rows),
        committed=sum(row.committed for row in rows),
        malloc=replace(totals.overall, size=allocated, count=blocks)
        if raw.prints_malloc_total
        else None,
        tracking_overhead=overhead,
        threads=stacks.malloc.count if raw.threads is None else raw.threads,
        stacks=stacks.mmap,
        stacks_committed_estimate=raw.stack_estimate,
        instance_classes=raw.instance_classes,
        array_classes=raw.array_classes,
        metaspace=raw.metaspace,
        shared_read_only=raw.shared_read_only,
        tags=rows,
    )
