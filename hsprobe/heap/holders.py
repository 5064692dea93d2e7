"""The reachable bytes, shared out among named fields."""

from __future__ import annotations

from hsprobe._dataclasses import dataclass
from hsprobe.heap.paths import Step
from hsprobe.records import Address, Result


@dataclass(frozen=True)
class HeldPath:
    """A folded path from a root."""

    root: str | None  # None if it is damaged
    detail: str | None
    strong: bool  # false if only referents lead there
    steps: tuple[Step, ...]
    thread_local_field: str | None  # holds the ThreadLocal whose value the path passes


@dataclass(frozen=True)
class FoundPath(Result):
    path: HeldPath


@dataclass(frozen=True)
class PathField:
    name: str
    count: int  # of the objects whose paths end in it


@dataclass(frozen=True)
class PathFields(Result):
    fields: tuple[PathField, ...]


@dataclass(frozen=True)
class Holder:
    name: str
    is_root: bool
    objects: int
    bytes: int
    example: Address


@dataclass(frozen=True)
class Holders(Result):
    holders: tuple[Holder, ...]
    partial: bool
