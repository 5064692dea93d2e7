"""NMT's regions, trees and call sites."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._dataclasses import dataclass
from hsprobe.nmt.summary import TagSummary
from hsprobe.records import Address, Location, Problem, Result

CallStack = tuple[Location, ...]  # innermost first; empty unless NMT is in detail mode


def call_stack(frames: CallStack) -> CallStack:
    return frames


@dataclass(frozen=True)
class Tag:
    name: str  # "Java Heap"
    id: str  # "mtJavaHeap"


@dataclass(frozen=True)
class Tracking:
    detail: bool
    tags: tuple[Tag, ...]


@dataclass(frozen=True)
class Part:
    """A committed part of a region."""

    start: Address
    size: int
    node: Address  # NMT's own record of it
    stack: CallStack


@dataclass(frozen=True)
class Region:
    start: Address
    size: int
    committed: int
    tag: str
    node: Address
    stack: CallStack
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Regions(Result):
    regions: Sequence[Region]

    def __iter__(self) -> Iterator[Region]:
        return iter(self.regions)


@dataclass(frozen=True)
class Interval:
    state: str  # "released", "reserved" or "committed"
    tag: str | None


@dataclass(frozen=True)
class Node:
    position: Address
    address: Address
    incoming: Interval
    outgoing: Interval
    depth: int
    side: str | None  # "root", "left" or "right"; None in a list
    colour: str | None
    priority: int | None


@dataclass(frozen=True)
class Tree:
    name: str
    kind: str  # "red-black", "treap" or "sorted list"
    address: Address | None
    recorded_nodes: int | None
    nodes: Sequence[Node]  # in order


@dataclass(frozen=True)
class Trees(Result):
    trees: tuple[Tree, ...]

    def __iter__(self) -> Iterator[Tree]:
        return iter(self.trees)


@dataclass(frozen=True)
class Site:
    kind: str  # "malloc" or "mmap"
    tag: str | None
    reserved: int
    committed: int
    count: int  # blocks or regions
    peak_size: int | None
    peak_count: int | None
    stack: CallStack


@dataclass(frozen=True)
class RawSites:
    sites: Sequence[Site]
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class Sites(Result):
    """It carries the tags' totals too, so that a saved copy is a whole baseline for a diff."""

    version: str
    tags: tuple[TagSummary, ...]
    filtered: bool
    sites: Sequence[Site]

    def __iter__(self) -> Iterator[Site]:
        return iter(self.sites)


@dataclass(frozen=True)
class Anomaly:
    rule: str
    address: Address
    message: str


@dataclass(frozen=True)
class Audit(Result):
    anomalies: tuple[Anomaly, ...]
    excuse: str | None  # the JSON key of `why_transient`

    @property
    def why_transient(self) -> str | None:
        """Why a sound VM could show these for a moment; None if it could not."""
        return self.excuse
