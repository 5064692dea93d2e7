"""`malloc arenas` and `malloc blocks`."""

from __future__ import annotations

import re
from argparse import ArgumentTypeError

from hsprobe._dataclasses import replace
from hsprobe.commands import Argument, Call, Command, register
from hsprobe.commands.printer import Printer, human_size
from hsprobe.errors import InputError
from hsprobe.malloc.arenas import Arena, Arenas
from hsprobe.malloc.records import Blocks

_SHIFTS = {"": 0, "K": 10, "M": 20, "G": 30}


def byte_count(text: str) -> int:
    """As `human_size` prints it, or in hex."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+(?=[KMG]))?)([KMG]?)B?|0X([\dA-F]{1,15})", text.upper())
    size = -1
    if match:
        size = int(match[3], 16) if match[3] else int(float(match[1]) * (1 << _SHIFTS[match[2]]))
    if not 0 <= size < 1 << 62:
        raise ArgumentTypeError(f"`{text}` is not a size, such as 4096, 16K or 1.5M")
    return size


def from_zero(text: str) -> int:
    if not text.isdecimal() or int(text) >= 1 << 63:
        raise ArgumentTypeError(f"`{text}` is not a number of 0 or more")
    return int(text)


def _cells(name: object, arena: Arena) -> list[object]:
    sizes = (arena.mapped, arena.in_use, arena.free, arena.free_touched, arena.trimmable)
    blocks = None if arena.blocks is None else f"{arena.blocks:,}"
    return [name, arena.threads, blocks, *(None if n is None else human_size(n) for n in sizes)]


def render_arenas(result: Arenas, call: Call, out: Printer) -> None:
    limit = f", with MALLOC_ARENA_MAX={result.arena_limit}" if result.arena_limit else ""
    out.line(f"Allocator: {result.allocator} ({result.library}){limit}")
    rows = [_cells(arena.index, arena) for arena in result if arena.mapped]
    if result.mmapped:
        rows.append(_cells("mmapped", result.mmapped))
    out.table(
        "Arena|>Threads|>Blocks|>Mapped|>In use|>Free|>Free, touched|>Trimmable".split("|"),
        [*rows, _cells("total", result.total)],
    )
    out.line(f"Threads' caches hold {human_size(result.total.cached)} of what is free.")
    if result.metadata:
        out.line(
            f"Apart from this, {result.allocator} has {human_size(result.metadata)} of its own "
            f"records, and {human_size(result.released)} of address space with no memory behind it."
        )
    if result.total.unknown:
        out.line(
            f"{human_size(result.total.unknown)} is neither in use nor free: a header is damaged, "
            "or was being written. `check` tells which."
        )
    for advice in result.advice:
        out.line(advice.text)


def run_blocks(call: Call) -> Blocks:
    options = call.options
    if options.max_size is not None and options.min_size > options.max_size:
        raise InputError("--min-size is above --max-size, so no block can pass")
    limit = options.limit or None
    found = call.vm.malloc.blocks(
        min_size=options.min_size,
        max_size=options.max_size,
        arena=options.arena,
        free=options.free,
        owner=options.owner,
        limit=1 if options.by_size else limit,
    )
    return replace(found, sizes=found.sizes[:limit], blocks=() if options.by_size else found.blocks)


def render_blocks(result: Blocks, call: Call, out: Printer) -> None:
    kind = "free" if call.options.free else "in use"
    if call.options.by_size and result.count:
        out.table(
            [">Size", ">Blocks", ">Bytes"],
            [(f"{n.size:,}", f"{n.blocks:,}", human_size(n.bytes)) for n in result.sizes],
        )
    elif result.count:
        out.table(
            ["Address", ">Size", ">Arena", "State"],
            [(each.address, f"{each.size:,}", each.arena, each.state) for each in result],
        )
    shown = len(result.blocks) or sum(size.blocks for size in result.sizes)
    more = f" {shown:,} of them are shown; --limit 0 shows all." if shown < result.count else ""
    count = f"{result.count:,} block{'s' * (result.count != 1)}"
    out.line(f"{count} {kind}, {human_size(result.bytes)}.{more}")


register(
    Command(
        "malloc arenas",
        "What is in use, free and trimmable in each of malloc's arenas",
        lambda call: call.vm.malloc.arenas(),
        render_arenas,
    )
)
register(
    Command(
        "malloc blocks",
        "malloc's blocks, the largest first",
        run_blocks,
        render_blocks,
        (
            Argument(
                "--min-size", type=byte_count, default=0, metavar="SIZE", help="such as 100 or 16K"
            ),
            Argument("--max-size", type=byte_count, metavar="SIZE", help="the largest to list"),
            Argument("--arena", type=from_zero, metavar="N", help="only this arena's"),
            Argument(
                "--owner", metavar="NAME", help="a name from `malloc owners`, or a part of one"
            ),
            Argument("--free", action="store_true", help="free blocks, in place of those in use"),
            Argument("--by-size", action="store_true", help="a row for each size"),
            Argument(
                "--limit", type=from_zero, default=20, metavar="N", help="rows (20); 0 for all"
            ),
        ),
    )
)
