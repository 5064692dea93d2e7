"""Who owns malloc's blocks, and how that changed since an earlier core."""

from __future__ import annotations

import os
from collections.abc import Iterator

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING
from hsprobe.heap.holders import HeldPath
from hsprobe.records import Address, Problem, Result
from hsprobe.saved import load_saved

if TYPE_CHECKING:
    from hsprobe.files import StrPath


@dataclass(frozen=True)
class Holding:
    """The holders of one Java field that are kept alive in the same way."""

    blocks: int
    bytes: int
    holders: int
    holder: Address  # the one that the path leads to
    path: HeldPath


@dataclass(frozen=True)
class BlockOwner:
    """A Java field, a part of the VM, a library's variable, a stack, or a kind of leak."""

    name: str  # the same in another core of the program
    blocks: int
    bytes: int
    touched: int | None  # the bytes less their whole pages that are unused, if the target tells
    # "java", "jvm", "compiler", "library", "thread-local", "stack", "mapping" or "leaked"
    kind: str
    # Of Java holders: "live", "weakly held", "awaits cleaner", "awaits finalizer" or "unreachable"
    state: str | None
    holders: int  # the blocks that it points at itself; the rest lie behind those
    class_name: str | None
    field: str | None  # or a library's symbol
    library: str | None
    thread: str | None
    method: str | None  # that a compiler is working on
    shared_bytes: int  # counted here, though `shared_with` lead to them too
    shared_with: tuple[str, ...]
    uncertain_bytes: int  # only pointers that may be stale lead to them
    example: Address  # its largest block
    paths: tuple[Holding, ...]  # the three largest, for holders that are reachable

    @property
    def awaits_collection(self) -> bool:
        """Whether its holders are dead, so that a cleaner or finalizer is due to run."""
        return self.state in ("awaits cleaner", "awaits finalizer")


@dataclass(frozen=True)
class BlockOwners(Result):
    """Each block in use counts for one owner, so the owners add up to `blocks` and `bytes`."""

    owners: tuple[BlockOwner, ...]  # the largest first
    blocks: int
    bytes: int
    partial: bool  # something could not be read, so too much may count as leaked
    is_inferred: bool = True  # from words that look like pointers

    def __iter__(self) -> Iterator[BlockOwner]:
        return iter(self.owners)


@dataclass(frozen=True)
class Ownership(Result):
    """The owner of one block."""

    name: str | None  # None if no block in use is there
    kind: str | None
    state: str | None
    source: Address | None  # the Java object, root or leaked block that the way to it begins at
    is_direct: bool  # the source itself points at it
    is_shared: bool
    is_uncertain: bool

    def __str__(self) -> str:
        if self.name is None:
            return "none"
        parts = [self.name]
        if self.source and not (self.is_direct and self.kind == "leaked" and not self.state):
            source = "object" if self.state else "block" if self.kind == "leaked" else "word"
            way = "held by" if self.is_direct else "behind"
            parts.append(f"{way} the {source} at {self.source:#x}")
        parts += ["shared with another owner"] * self.is_shared
        parts += ["through a pointer that may be stale"] * self.is_uncertain
        return ", ".join(parts)


@dataclass(frozen=True)
class OwnerGrowth:
    name: str
    blocks: int
    bytes: int
    blocks_growth: int
    bytes_growth: int
    owner: BlockOwner | None  # None if it has nothing now


@dataclass(frozen=True)
class OwnersDiff(Result):
    owners: tuple[OwnerGrowth, ...]  # those that changed, the largest growth first
    blocks: int
    bytes: int
    blocks_growth: int
    bytes_growth: int
    partial: bool
    is_inferred: bool = True


@dataclass(frozen=True)
class Baseline:
    sizes: dict[str, tuple[int, int]]  # each owner's blocks and bytes
    problems: tuple[Problem, ...]


def baseline_of(earlier: BlockOwners) -> Baseline:
    return Baseline({each.name: (each.blocks, each.bytes) for each in earlier}, earlier.problems)


def load_baseline(path: StrPath) -> Baseline:
    remedy = "Give a core, or the output of `malloc owners --json`"
    saved = load_saved(os.fspath(path), ["malloc owners"], remedy)
    rows = [
        (row["name"].text(), row["blocks"].number(), row["bytes"].number())
        for row in saved["owners"]
    ]
    if sum(size for _, _, size in rows) != saved["bytes"].number():
        saved["bytes"].refuse("the sum of its owners' bytes, as it is without --since")
    problems = (Problem(each["what"].text(), each["cause"].text()) for each in saved["problems"])
    return Baseline({name: (blocks, size) for name, blocks, size in rows}, tuple(problems))


def compare(now: BlockOwners, earlier: Baseline) -> OwnersDiff:
    owners = {each.name: each for each in now}
    sizes = baseline_of(now).sizes
    rows = []
    for name in sizes.keys() | earlier.sizes.keys():
        (blocks, size), before = sizes.get(name, (0, 0)), earlier.sizes.get(name, (0, 0))
        if (blocks, size) != before:
            growth = blocks - before[0], size - before[1]
            rows.append(OwnerGrowth(name, blocks, size, *growth, owners.get(name)))
    rows.sort(key=lambda row: (-row.bytes_growth, row.name))
    inherited = [
        Problem(f"{each.what}, in the earlier one", each.cause) for each in earlier.problems
    ]
    return OwnersDiff(
        (*now.problems, *inherited),
        tuple(rows),
        now.blocks,
        now.bytes,
        sum(row.blocks_growth for row in rows),
        sum(row.bytes_growth for row in rows),
        now.partial or bool(inherited),
    )
