"""A wait graph's parts in words, for `waits` and for `report`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hsprobe.waits.records import Pool, StackGroup

POOL_HEADINGS = (
    "Pool",
    ">Threads",
    ">Limit",
    ">Idle",
    ">Running",
    ">Waiting",
    ">Queued",
    "Waits in",
)


def states_line(states: dict[str, int]) -> str:
    counts = ", ".join(f"{count} {state}" for state, count in states.items())
    return f"{sum(states.values())} Java threads: {counts}"


def group_lines(groups: Sequence[StackGroup]) -> Iterator[str]:
    for group in groups:
        kind = "virtual thread" if group.is_virtual else "thread"
        names = ", ".join(f'"{name}"' for name in group.names[:2]) + ", ..." * (group.count > 2)
        yield f"{group.count} {kind}{'s' * (group.count > 1)} {group.activity}: {names}"
        yield from (f"    at {frame}" for frame in group.frames)


def pool_row(pool: Pool) -> tuple[object, ...]:
    name = pool.name + f" ({pool.executors} executors)" * (pool.executors > 1)
    places = ", ".join(f"{each.threads} {each.method}" for each in pool.places)
    counts = (pool.workers, pool.limit, pool.idle, pool.running, pool.waiting, pool.queued)
    return (name, *counts, places)
