"""What the reference graph gives: retained sizes, dominators and referrers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._dataclasses import dataclass
from hsprobe.heap.records import ClassCount, Histogram
from hsprobe.records import Address, Result


@dataclass(frozen=True)
class Described:
    """Enough of an object to name it."""

    address: Address
    class_name: str | None  # None if it is damaged
    text: str | None  # a string's first characters; for a java.lang.Class, that class's name
    length: int | None  # of an array or a string


@dataclass(frozen=True)
class Retainer(Described):
    """An object in the dominator tree."""

    field: str | None  # by which its dominator refers to it, if it does so directly
    shallow: int
    retained: int
    retained_objects: int  # with itself
    child_count: int
    children: tuple[Retainer, ...]  # the largest, down to the depth that was asked for


@dataclass(frozen=True)
class Dominators(Result):
    object: Retainer | None  # None at the top of the tree, and if it is not reachable
    reachable: bool
    dominators: tuple[Retainer, ...]  # the nearest few above it, the topmost first
    depth: int  # how many are above it
    objects: tuple[Retainer, ...]  # the largest that it dominates directly
    count: int  # all of those
    reachable_objects: int
    reachable_bytes: int
    partial: bool  # some of the heap or its roots could not be read, so any size may be wrong

    def __iter__(self) -> Iterator[Retainer]:
        return iter(self.objects)


@dataclass(frozen=True)
class Retention(Result):
    retained: int  # 0 if it is not reachable
    dominator: Address | None  # None if no single object keeps it alive
    reachable: bool


@dataclass(frozen=True)
class RetainedCount(ClassCount):
    retained: int


@dataclass(frozen=True)
class RetainedHistogram(Histogram):
    classes: tuple[RetainedCount, ...]

    def __iter__(self) -> Iterator[RetainedCount]:
        return iter(self.classes)


@dataclass(frozen=True)
class Referrer(Described):
    """One reference. An object that holds several is listed for each."""

    field: str  # ".name", "[3]" or "Class.name", as in a path
    kind: str  # "field", "static", "element", "referent", "frame", "class" and so on
    retained: int


@dataclass(frozen=True)
class Root:
    kind: str
    detail: str | None


@dataclass(frozen=True)
class Referrers(Result):
    address: Address
    reachable: bool
    count: int  # of the objects that refer to it
    referrers: Sequence[Referrer]  # those that retain the most come first
    more: bool  # the limit left some out
    roots: tuple[Root, ...]

    def __iter__(self) -> Iterator[Referrer]:
        return iter(self.referrers)
