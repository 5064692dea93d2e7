"""What `vm.heap.waste` gives."""

from __future__ import annotations

from hsprobe._dataclasses import dataclass
from hsprobe.heap.views import View
from hsprobe.records import Result


@dataclass(frozen=True)
class WasteGroup:
    """Objects with equal content, or else of one class and held by one field."""

    bytes: int  # that could be saved
    count: int
    holder: str | None  # "Class.field", an array's class, or "(a root)"; None for duplicates
    example: View | None


@dataclass(frozen=True)
class WasteKind:
    bytes: int  # of all its groups, listed or not
    count: int
    groups: tuple[WasteGroup, ...]  # largest first


@dataclass(frozen=True)
class Waste(Result):
    reachable_bytes: int
    duplicate_strings: WasteKind
    duplicate_arrays: WasteKind
    empty_collections: WasteKind
    oversized_collections: WasteKind  # and string builders
    boxes: WasteKind
