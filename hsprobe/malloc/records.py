"""What `vm.malloc` gives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._dataclasses import dataclass
from hsprobe.records import Address, Result


@dataclass(frozen=True)
class Block:
    """One block of malloc's. A state of "unknown" stands for a stretch that damage hides."""

    address: Address  # as malloc returned it
    size: int  # as malloc_usable_size gives it
    state: str  # "in use", "mmapped", "internal", "unknown", or the list that has a free one
    is_free: bool
    arena: int | None
    thread: int | None  # the id of the thread whose tcache has it

    def __str__(self) -> str:
        if self.thread is not None:
            return f"free, in the tcache of thread {self.thread}"
        arena = "" if self.arena is None else f", arena {self.arena}"
        return _STATES.get(self.state, f"free, in a {self.state}") + arena


_STATES = {
    "in use": "in use",
    "mmapped": "in use, in a mapping of its own",
    "internal": "the allocator's own",
    "unknown": "cannot be told, as a header is damaged or being written",
    "unsorted bin": "free, in the unsorted bin",
    "top": "free, the top chunk",
    "unlisted": "free, but in no bin",
    "dirty": "free, dirty pages",
    "muzzy": "free, muzzy pages",
    "retained": "free, given back to the system",
}


@dataclass(frozen=True)
class BlockSize:
    size: int
    blocks: int
    bytes: int


@dataclass(frozen=True)
class Blocks(Result):
    """The blocks that pass a filter. The totals and `sizes` include those beyond the limit."""

    count: int
    bytes: int
    sizes: Sequence[BlockSize]  # the most bytes first
    blocks: Sequence[Block]  # the largest first, then by address

    def __iter__(self) -> Iterator[Block]:
        return iter(self.blocks)


@dataclass(frozen=True)
class Lookup(Result):
    """The block at an address, or else what other memory of the allocator's is there."""

    block: Block | None
    memory: str | None
    start: Address
    size: int


@dataclass(frozen=True)
class Fault:
    """A word of malloc's that is wrong."""

    is_in_list: bool  # it belongs to a free list, and not to a chunk's header
    address: Address
    message: str  # about `subject`, if there is one
    why_transient: str | None  # why a sound process could show this for a moment
    subject: Address | None  # the block whose header or link it is
    block: Block | None  # the same, if its size can be told
    before: Block | None  # the block that ends where a damaged header begins

    def __str__(self) -> str:
        if self.subject is None:
            return self.message
        if self.is_in_list:
            size = f" of {self.block.size:,} bytes" if self.block else ""
            return f"the block at {self.subject:#x}{size} {self.message}"
        text = f"the header of the block at {self.subject:#x} {self.message}"
        if self.before is None:
            return text
        return (
            f"{text}. The block before it, which probably overflowed, is at "
            f"{self.before.address:#x}: {self.before.size:,} bytes, {self.before}"
        )


@dataclass(frozen=True)
class Audit(Result):
    faults: tuple[Fault, ...]
