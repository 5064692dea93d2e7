"""A thread dump with identical stacks folded."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe._dataclasses import dataclass
from hsprobe._typing import Any, NamedTuple
from hsprobe.records import Address, Result
from hsprobe.stacks.backtraces import Backtrace
from hsprobe.stacks.records import Collection, Deadlock, Frame, Lock, Thread

NAMES_PER_GROUP = 3


@dataclass(frozen=True)
class GroupNote:
    """One lock line, for those of a group's threads that have it."""

    action: str  # as in a LockNote, or "owns" for a synchronizer
    depth: int
    object: Address | None  # None if there are several, or the compiler did away with it
    class_name: str | None
    threads: int
    objects: int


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
    locks: tuple[GroupNote, ...] = ()
    incomplete: int = 0  # of its threads lack their name, their state or some locks


@dataclass(frozen=True)
class Groups(Result):
    vm: str
    groups: tuple[Group, ...]  # the largest first
    locks: tuple[Lock, ...]
    deadlocks: tuple[Deadlock, ...]
    collection: Collection | None = None
    native_stacks: tuple[Backtrace, ...] = ()  # as in Threads


class RawGroup(NamedTuple):
    indices: tuple[int, ...]
    ids: tuple[int | None, ...]
    locks: tuple[GroupNote, ...]
    incomplete: int


def _group(raw: RawGroup, threads: Sequence[Thread]) -> Group:
    some = [threads[index] for index in raw.indices[:NAMES_PER_GROUP]]
    first, names = some[0], tuple(thread.name for thread in some)
    traits = (first.state, first.is_virtual, first.pinned, first.frames, first.broken)
    return Group(len(raw.ids), names, raw.ids, *traits, raw.locks, raw.incomplete)


def folded(*, groups: tuple[RawGroup, ...], threads: Sequence[Thread], **rest: Any) -> Groups:
    ordered = sorted(groups, key=lambda raw: -len(raw.ids))
    return Groups(groups=tuple(_group(raw, threads) for raw in ordered), **rest)
