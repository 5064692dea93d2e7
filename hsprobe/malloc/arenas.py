"""`vm.malloc.arenas()`, and the advice that follows from it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe import _core
from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING, NamedTuple
from hsprobe.records import Address, Problem, Result, human_size

if TYPE_CHECKING:
    from hsprobe.context import Context

# A remedy is worth trying if it may save this much, and this share of what malloc holds in RAM.
WORTHWHILE_BYTES = 16 << 20
WORTHWHILE_SHARE = 0.1
FEW_ARENAS = 2
TRIM = "System.trim_native_heap"


@dataclass(frozen=True)
class Arena:
    """Sizes include the blocks' headers. `mapped` is `in_use` + `free` + `unknown`."""

    index: int | None  # None for a sum, and for what lies in no arena
    address: Address | None
    threads: int | None  # that are attached to it
    mapped: int
    in_use: int
    blocks: int  # in use
    free: int
    cached: int  # of `free`, what threads keep for themselves
    free_touched: int | None  # of `free`, what is in RAM, or in a core was written
    trimmable: int | None  # of that, the whole pages that the allocator would give back if asked
    unknown: int  # behind a header that is damaged, or was being written


@dataclass(frozen=True)
class Advice:
    remedy: str
    would_help: bool
    saving: int  # at most
    is_inferred: bool
    text: str


class RawArenas(NamedTuple):
    allocator: str
    library: str
    arenas: tuple[Arena, ...]
    other: Arena
    metadata: int
    released: int
    arena_limit: int
    has_trim_command: bool
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class Arenas(Result):
    allocator: str  # "glibc", "jemalloc" or "tcmalloc"
    library: str
    arenas: tuple[Arena, ...]  # in the order of their making
    mmapped: Arena | None  # glibc's blocks with mappings of their own
    total: Arena
    metadata: int  # the allocator's own records, where they lie apart from the blocks
    released: int  # address space that it keeps with no memory behind it
    arena_limit: int | None  # as MALLOC_ARENA_MAX set it
    advice: tuple[Advice, ...]

    def __iter__(self) -> Iterator[Arena]:
        return iter(self.arenas)


def _sum(rows: Sequence[Arena]) -> Arena:
    def known(name: str) -> int | None:
        values = [getattr(row, name) for row in rows]
        return None if None in values else sum(values)

    threads = [row.threads for row in rows if row.threads is not None]
    return Arena(
        index=None,
        address=None,
        threads=sum(threads) if threads else None,
        mapped=sum(row.mapped for row in rows),
        in_use=sum(row.in_use for row in rows),
        blocks=sum(row.blocks for row in rows),
        free=sum(row.free for row in rows),
        cached=sum(row.cached for row in rows),
        free_touched=known("free_touched"),
        trimmable=known("trimmable"),
        unknown=sum(row.unknown for row in rows),
    )


def _is_worthwhile(saving: int, total: Arena) -> bool:
    held = total.in_use + (total.free_touched or 0)
    return saving >= max(WORTHWHILE_BYTES, WORTHWHILE_SHARE * held)


def _trim(raw: RawArenas, total: Arena, saving: int) -> Advice:
    helps, size = _is_worthwhile(saving, total), human_size(saving)
    if not helps:
        text = f"{TRIM} would give back only {size}."
    elif raw.has_trim_command:
        text = f"`jcmd PID {TRIM}` would give back {size}."
    else:
        text = f"malloc_trim would give back {size}, but this JDK lacks jcmd's {TRIM} to call it."
    return Advice(TRIM, helps, saving, False, text)


def _fewer_arenas(raw: RawArenas, total: Arena) -> Advice:
    """Threads that share an arena reuse each other's free blocks. Whether they would have needed
    them at the same time, one moment cannot tell."""
    spare = sorted((arena.free_touched or 0) - arena.cached for arena in raw.arenas)
    saving = sum(spare[:-FEW_ARENAS])
    helps, remedy = _is_worthwhile(saving, total), f"MALLOC_ARENA_MAX={FEW_ARENAS}"
    if not helps and len(spare) <= FEW_ARENAS:
        count = "is only 1 arena" if len(spare) == 1 else f"are only {len(spare)} arenas"
        return Advice(remedy, False, 0, False, f"{remedy} would not help: there {count}.")
    if helps:
        text = (
            f"{remedy} may save up to {human_size(saving)}, inferred from what is free in "
            f"{len(spare) - FEW_ARENAS} more arenas. Threads would wait more for each other."
        )
    else:
        text = f"{remedy} would probably not help: it could save {human_size(saving)} at most."
    return Advice(remedy, helps, saving, True, text)


def _purge(raw: RawArenas, total: Arena, saving: int) -> Advice:
    remedy = {
        "jemalloc": "MALLOC_CONF=background_thread:true",
        "tcmalloc": "TCMALLOC_AGGRESSIVE_DECOMMIT=true",
    }[raw.allocator]
    helps, size = _is_worthwhile(saving, total), human_size(saving)
    text = f"{raw.allocator} keeps {size} of free pages in RAM"
    text += f", which it would give back with {remedy}." if helps else ", so tuning saves little."
    text += f" {TRIM} and MALLOC_ARENA_MAX act on glibc's malloc alone."
    return Advice(remedy, helps, saving, False, text)


def _advice(raw: RawArenas, total: Arena) -> tuple[Advice, ...]:
    if total.trimmable is None:
        return ()
    if raw.allocator != "glibc":
        return (_purge(raw, total, total.trimmable),)
    return _trim(raw, total, total.trimmable), _fewer_arenas(raw, total)


def read_arenas(context: Context) -> Arenas:
    raw = _core.malloc_arenas(context.session)
    total = _sum([*raw.arenas, raw.other])
    return Arenas(
        problems=raw.problems,
        allocator=raw.allocator,
        library=raw.library,
        arenas=tuple(arena for arena in raw.arenas if arena.mapped),
        mmapped=raw.other if raw.allocator == "glibc" else None,
        total=total,
        metadata=raw.metadata,
        released=raw.released,
        arena_limit=raw.arena_limit or None,
        advice=_advice(raw, total),
    )
