"""Where the process's memory went: `vm.memory()`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from hsprobe import _core
from hsprobe.errors import Error, UnavailableError
from hsprobe.records import Problem, Result

if TYPE_CHECKING:
    from hsprobe.vm import Vm


@dataclass(frozen=True)
class Row:
    owner: str
    reserved: int  # address space
    committed: int  # of that, what is a file's or can be written or run
    resident: int | None  # a core does not record this


class RawLedger(NamedTuple):
    rows: tuple[Row, ...]
    allocator: str | None
    arenas: int
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class Ledger(Result):
    """Each byte of each mapping is in one row."""

    rows: tuple[Row, ...]  # the largest first
    total: Row
    allocator: str | None  # "glibc", or the file name of the library that replaces it
    arenas: int
    tracked_malloc: int | None  # what NMT saw the JVM itself take from malloc, buffers included

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, owner: str) -> Row:
        nothing = Row(owner, 0, 0, self.total.resident and 0)
        return next((row for row in self.rows if row.owner == owner), nothing)


def weight(row: Row) -> int:
    return row.committed if row.resident is None else row.resident


def read_ledger(vm: Vm, session: _core.Session) -> Ledger:
    tracked, problems = None, []
    with vm.paused():
        raw = _core.memory_ledger(session)
        try:
            summary = vm.nmt.summary()
            tracked = summary.tracking_overhead + sum(t.malloc.size + t.arena.size for t in summary)
        except UnavailableError:
            pass
        except Error as cause:
            problems.append(Problem("NMT's share of malloc", str(cause)))
    rows = tuple(sorted(raw.rows, key=weight, reverse=True))
    resident = [row.resident for row in rows if row.resident is not None]
    total = Row(
        "total",
        sum(row.reserved for row in rows),
        sum(row.committed for row in rows),
        sum(resident) if resident else None,
    )
    return Ledger((*raw.problems, *problems), rows, total, raw.allocator, raw.arenas, tracked)
