"""The libraries that the process had loaded: `vm.libraries()`."""

from __future__ import annotations

import os
from collections.abc import Iterator

from hsprobe._dataclasses import dataclass
from hsprobe.records import Address, Result


@dataclass(frozen=True)
class Library:
    """The executable, a shared library, or the class data sharing archive."""

    path: str  # as the process knew it
    build_id: str | None
    start: Address
    size: int  # of its mappings
    copy: str | None  # the file on this machine that proved to be the same build
    refusal: str | None  # why there is none
    symbols: str  # "symbol table", "debug file", "exports" or "none"
    debug_file: str | None  # that its symbols are from
    is_code: bool
    # Inferred: its relocated pages have gone back to the file's, as when the file is written to.
    is_overwritten: bool

    @property
    def name(self) -> str:
        """Its file's name, as a frame has it."""
        return os.path.basename(self.path)


@dataclass(frozen=True)
class Libraries(Result):
    libraries: tuple[Library, ...]  # by address

    def __iter__(self) -> Iterator[Library]:
        return iter(self.libraries)

    @property
    def missing(self) -> tuple[Library, ...]:
        """Those of which this machine has no copy."""
        return tuple(each for each in self if each.copy is None)
