"""The process's allocator: `vm.malloc`."""

from __future__ import annotations

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import InputError
from hsprobe.malloc.arenas import Arenas, read_arenas
from hsprobe.malloc.leaks import Leaks
from hsprobe.malloc.owners import (
    BlockOwners,
    OwnersDiff,
    Ownership,
    baseline_of,
    compare,
    load_baseline,
)
from hsprobe.malloc.records import Audit, Block, Blocks

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.files import StrPath

_ANY = (1 << 64) - 1


class Malloc:
    """The blocks and arenas of glibc's malloc, or of the allocator that replaces it."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._session = context.session

    def arenas(self) -> Arenas:
        """What is in use, free and trimmable in each arena, and what would give memory back."""
        return read_arenas(self._context)

    def audit(self) -> Audit:
        """The damaged headers and free lists of glibc's malloc, as `check` reports them."""
        return _core.malloc_audit(self._session)

    def blocks(
        self,
        *,
        min_size: int = 0,
        max_size: int | None = None,
        arena: int | None = None,
        free: bool = False,
        limit: int | None = None,
        owner: str | None = None,
    ) -> Blocks:
        """The blocks in use, or the free ones, the largest first. Sizes are usable sizes.

        `owner` is a name from `owners()`, or else a part of one or of several.
        """
        if owner is not None and (free or not owner or not owner.isprintable()):
            raise InputError("free blocks have no owner" if free else f"{owner!r} names no owner")
        numbers = (min_size, max_size, arena, limit)
        if any(each is not None and not 0 <= each < _ANY for each in numbers) or limit == 0:
            raise InputError("sizes and the arena cannot be negative, and the limit is at least 1")
        largest, chosen = (_ANY if each is None else each for each in (max_size, arena))
        return _core.malloc_blocks(
            self._session, min_size, largest, chosen, free, limit or 0, owner
        )

    def block_at(self, address: int) -> Block | None:
        """The block, free or not, that holds the address or has it in its header."""
        return _core.malloc_look_up(self._session, address).block

    def owners(self) -> BlockOwners:
        """Each block in use, under the Java field, part of the VM or library that holds it."""
        return _core.malloc_owners(self._session)

    def owners_since(self, earlier: BlockOwners | StrPath) -> OwnersDiff:
        """Each owner's growth since an earlier `owners()`, or a saved `malloc owners --json`."""
        baseline = (
            baseline_of(earlier) if isinstance(earlier, BlockOwners) else load_baseline(earlier)
        )
        return compare(self.owners(), baseline)

    def owner_of(self, address: int) -> Ownership:
        """The owner of the block in use that holds the address, as `owners()` counts it."""
        return _core.malloc_ownership(self._session, address)

    def leaks(self) -> Leaks:
        """The blocks in use that no root leads to, by size and by what they look like."""
        return _core.malloc_leaks(self._session)
