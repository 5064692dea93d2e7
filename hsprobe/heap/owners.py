"""`vm.whatis`: what the C core finds for an address, with malloc's and NMT's views of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import Error, UnavailableError
from hsprobe.heap.records import Owner, Owners
from hsprobe.nmt import Nmt
from hsprobe.records import Address, Problem

if TYPE_CHECKING:
    from hsprobe.context import Context

# An address in one of these needs no walk of malloc's blocks.
NOT_MALLOC = (
    "heap region",
    "class",
    "method",
    "metadata",
    "metaspace",
    "in method",
    "interpreter",
    "stub",
    "thread stack",
    "symbol",
)
HEADER = 8  # only glibc's blocks have one


def _holder_of(context: Context, block: Address) -> tuple[list[Owner], Sequence[Problem]]:
    try:
        held = _core.malloc_ownership(context.session, block)
    except Error as cause:
        return [], [Problem("the block's owner", str(cause))]
    if held.name is None:
        return [], held.problems
    return [Owner("inferred owner", str(held), block, None)], held.problems


def in_malloc(
    context: Context, address: int, with_holder: bool = True
) -> tuple[list[Owner], Sequence[Problem]]:
    found = _core.malloc_look_up(context.session, address)
    if block := found.block:
        owner = Owner("malloc block", str(block), block.address, block.size)
        if address < block.address:
            text = f"of the block at {block.address:#x}, which is {block}"
            owner = Owner("malloc header", text, Address(block.address - HEADER), HEADER)
        holders, missing = (
            _holder_of(context, block.address) if with_holder and not block.is_free else ([], ())
        )
        return [owner, *holders], tuple(dict.fromkeys([*found.problems, *missing]))
    if found.memory:
        return [Owner("malloc", found.memory, found.start, found.size)], found.problems
    return [], ()


def _in_nmt(context: Context, address: int) -> tuple[list[Owner], Sequence[Problem]]:
    tracked = Nmt(context).regions(address=address)
    regions = [Owner("NMT region", each.tag, each.start, each.size) for each in tracked]
    return regions, tracked.problems


def find_owners(context: Context, address: int) -> Owners:
    with context.paused():
        found = _core.find_owners(context.session, address)
        owners, problems = list(found.owners), list(found.problems)
        searches: dict[str, Callable[[Context, int], tuple[list[Owner], Sequence[Problem]]]]
        searches = {"its NMT region": _in_nmt}
        if owners and not any(owner.kind in NOT_MALLOC for owner in owners):
            searches = {"a search of malloc's blocks": in_malloc, **searches}
        for what, search in searches.items():
            try:
                more, missing = search(context, address)
                owners += more
                problems += missing
            except UnavailableError:
                pass
            except Error as cause:
                problems.append(Problem(what, str(cause)))
    owners.sort(key=lambda owner: owner.kind == "mapping")
    return Owners(tuple(problems), tuple(owners))
