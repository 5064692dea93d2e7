"""What `vm.refs` gives."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._dataclasses import dataclass, field
from hsprobe.records import Address, Problem, Result


@dataclass(frozen=True)
class Count:
    name: str
    count: int


@dataclass(frozen=True)
class DiscoveredList:
    kind: str  # "soft", "weak", "final" or "phantom"
    worker: int
    address: Address
    length: int
    recorded_length: int | None  # Shenandoah and ZGC keep none
    whole: bool  # the walk reached the end


@dataclass(frozen=True)
class Processor:
    name: str
    address: Address
    multi_threaded: bool
    degree: int
    max_degree: int
    concurrent: bool
    discovering: bool
    lists: tuple[DiscoveredList, ...]
    imbalance: dict[str, float] = field(init=False)  # by kind: the longest list over the mean

    def __post_init__(self) -> None:
        lengths: dict[str, list[int]] = {}
        for each in self.lists:
            lengths.setdefault(each.kind, []).append(each.length)
        ratios = {
            kind: max(all_) * len(all_) / sum(all_) for kind, all_ in lengths.items() if any(all_)
        }
        object.__setattr__(self, "imbalance", ratios)


@dataclass(frozen=True)
class Discovered(Result):
    processors: tuple[Processor, ...]

    def __iter__(self) -> Iterator[Processor]:
        return iter(self.processors)


@dataclass(frozen=True)
class Pending(Result):
    head: Address | None
    length: int
    classes: tuple[Count, ...]


@dataclass(frozen=True)
class Owner:
    name: str  # the field that holds the queue
    address: Address | None  # of the object; None for a static field


@dataclass(frozen=True)
class Queue:
    address: Address
    length: int
    recorded_length: int
    whole: bool  # the walk reached the end
    maybe_locked: bool
    classes: tuple[Count, ...]
    owners: tuple[Owner, ...]
    waiting_threads: tuple[str, ...]


@dataclass(frozen=True)
class Queues(Result):
    queues: tuple[Queue, ...]  # the longest first

    def __iter__(self) -> Iterator[Queue]:
        return iter(self.queues)


@dataclass(frozen=True)
class Finalizable:
    """`registered` is the sum of the next four."""

    name: str
    registered: int
    held: int  # strongly reachable
    unreachable: int  # no collection has noticed yet, or only references hold them
    pending: int
    queued: int
    holders: tuple[Count, ...]


@dataclass(frozen=True)
class Registered(Result):
    classes: tuple[Finalizable, ...]


@dataclass(frozen=True)
class Consumer:
    """A thread that takes references off a list or queue."""

    name: str
    state: str
    working_in: str | None  # the finalize() or cleaning action that it is in
    blocked: bool  # in that, and waiting for something
    frames: tuple[str, ...]


@dataclass(frozen=True)
class Finalizers(Registered):
    threads: tuple[Consumer, ...]
    diagnosis: tuple[str, ...]


@dataclass(frozen=True)
class BufferGroup:
    holder: str | None  # None for those that only wait for a collection and their Cleaner
    mapped: bool
    count: int
    capacity: int
    has_cleaner: bool = True  # otherwise the library that made them must free their memory


@dataclass(frozen=True)
class Direct(Result):
    """A buffer counts once, however many slices it has."""

    count: int
    capacity: int
    mapped_count: int
    mapped_capacity: int
    unreachable_count: int  # of both kinds
    unreachable_capacity: int
    recorded_count: int | None  # the JDK's own figures, for direct buffers alone
    recorded_capacity: int | None
    limit: int | None
    groups: tuple[BufferGroup, ...]
    no_cleaner_count: int = 0  # part of `count`, though not of the JDK's own figures or its limit
    no_cleaner_capacity: int = 0
    netty_capacity: int | None = None  # Netty's own figure for those, which includes lost ones


def direct_from_groups(
    groups: tuple[BufferGroup, ...],
    recorded_count: int | None,
    recorded_capacity: int | None,
    limit: int | None,
    netty_capacity: int | None,
    problems: tuple[Problem, ...],
) -> Direct:
    def totals(chosen: list[BufferGroup]) -> tuple[int, int]:
        return sum(each.count for each in chosen), sum(each.capacity for each in chosen)

    return Direct(
        problems,
        *totals([each for each in groups if not each.mapped]),
        *totals([each for each in groups if each.mapped]),
        *totals([each for each in groups if each.holder is None]),
        recorded_count,
        recorded_capacity,
        limit,
        groups,
        *totals([each for each in groups if not each.has_cleaner]),
        netty_capacity,
    )
