"""A thread dump with identical stacks folded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hsprobe.records import Result
from hsprobe.stacks.records import Deadlock, Frame, Lock, Thread

NAMES_PER_GROUP = 3


@dataclass(frozen=True)
class Group:
    """Threads in one state, at the same lines."""

    count: int
    names: tuple[str | None, ...]  # of the first few
    ids: tuple[int | None, ...]
    state: str | None
    is_virtual: bool
    pinned: str | None
    frames: tuple[Frame, ...]
    broken: str | None


@dataclass(frozen=True)
class Groups(Result):
    vm: str
    groups: tuple[Group, ...]  # the largest first
    locks: tuple[Lock, ...]
    deadlocks: tuple[Deadlock, ...]


class RawGroup(NamedTuple):
    indices: tuple[int, ...]
    ids: tuple[int | None, ...]


def _group(raw: RawGroup, threads: Sequence[Thread]) -> Group:
    some = [threads[index] for index in raw.indices[:NAMES_PER_GROUP]]
    first, names = some[0], tuple(thread.name for thread in some)
    traits = (first.state, first.is_virtual, first.pinned, first.frames, first.broken)
    return Group(len(raw.ids), names, raw.ids, *traits)


def folded(*, groups: tuple[RawGroup, ...], threads: Sequence[Thread], **rest: Any) -> Groups:
    ordered = sorted(groups, key=lambda raw: -len(raw.ids))
    return Groups(groups=tuple(_group(raw, threads) for raw in ordered), **rest)
