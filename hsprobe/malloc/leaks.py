"""malloc's blocks that no root leads to."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._dataclasses import dataclass
from hsprobe.records import Address, Result


@dataclass(frozen=True)
class LeakGroup:
    """Leaked blocks of one size and look."""

    size: int  # as malloc_usable_size gives it
    blocks: int
    bytes: int
    unreferenced: int  # of the blocks, those that do not lie behind another leaked block
    look: str  # a C++ class, "pointer to close_file", "text", "zeros" or "data"
    # "vtable", "function pointer", "data pointer", "nmt header", "text", "zeros" or "data"
    look_kind: str
    library: str | None  # that the vtable or pointer leads into
    owner: str  # their row in `malloc owners`, named after what they lie behind
    text: str | None  # the start of it, in the first sample
    samples: tuple[Address, ...]


@dataclass(frozen=True)
class UncertainOwner:
    """Its bytes do not count as leaked, but only pointers that may be stale lead to them."""

    owner: str
    bytes: int


@dataclass(frozen=True)
class Leaks(Result):
    groups: tuple[LeakGroup, ...]  # the largest first
    blocks: int
    bytes: int
    bytes_in_use: int  # leaked or not
    uncertain: tuple[UncertainOwner, ...]
    partial: bool  # something could not be read, so too much may count as leaked
    is_inferred: bool = True  # a pointer that is stored in some other form is not seen

    def __iter__(self) -> Iterator[LeakGroup]:
        return iter(self.groups)
