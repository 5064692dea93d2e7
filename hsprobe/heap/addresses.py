"""What each of many addresses belongs to. One walk of the heap or the classes serves them all."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from enum import IntEnum

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING, NamedTuple
from hsprobe.errors import Error, UnavailableError
from hsprobe.heap.owners import in_malloc
from hsprobe.records import Problem

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.heap.records import Owner

# malloc's blocks are walked only for an address that has no better owner than these.
MAY_BE_MALLOC = ("mapping", "thread")


class HeapEffort(IntEnum):
    """As hs_heap_effort."""

    BY_WALK = 0
    BY_HEADER_OR_WALK = 1
    BY_HEADER = 2


class AllOwners(NamedTuple):
    each: tuple[tuple[Owner, ...], ...]
    problems: tuple[Problem, ...]


def owners_of_one(owners: tuple[Owner, ...]) -> tuple[Owner, ...]:
    return owners


def find_owners_of_all(
    context: Context, addresses: Iterable[int], effort: HeapEffort
) -> tuple[dict[int, tuple[Owner, ...]], tuple[Problem, ...]]:
    """`whatis`'s owners, without NMT's region and a malloc block's holder."""
    ordered = sorted(set(addresses))
    packed = struct.pack(f"{len(ordered)}Q", *ordered)
    found = _core.find_owners_of_all(context.session, packed, effort)
    owners, problems = dict(zip(ordered, found.each)), list(found.problems)
    try:
        for address, known in owners.items():
            if known and known[0].kind in MAY_BE_MALLOC:
                more, missing = in_malloc(context, address, with_holder=False)
                owners[address] = (*known[:-1], *more, known[-1])
                problems += missing
    except UnavailableError:
        pass
    except Error as cause:
        problems.append(Problem("a search of malloc's blocks", str(cause)))
    return owners, tuple(dict.fromkeys(problems))
