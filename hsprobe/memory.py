"""Where the process's memory went: `vm.memory()`."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe import _core
from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING, NamedTuple
from hsprobe.errors import Error, UnavailableError
from hsprobe.nmt import Nmt
from hsprobe.records import Problem, Result, human_size

if TYPE_CHECKING:
    from hsprobe.context import Context

SIZES = ("reserved", "committed", "touched", "resident")
LARGE_FILE = 1 << 20


@dataclass(frozen=True)
class Row:
    owner: str
    reserved: int  # address space
    committed: int  # of that, what is a file's or can be written or run
    resident: int | None  # a core does not record this
    touched: int | None = None  # what the process wrote, and no file on disk can give back

    @property
    def weight(self) -> int:
        """The best measure that there is."""
        measures = (self.resident, self.touched, self.committed)
        return next(size for size in measures if size is not None)


@dataclass(frozen=True)
class MappedFile:
    """A file that is mapped as data."""

    path: str
    owner: str  # of the row that counts it
    mapped: int
    resident: int | None


class RawUsage(NamedTuple):
    rows: tuple[Row, ...]
    allocator: str | None
    arenas: int
    files: tuple[MappedFile, ...]
    file_bytes: int
    counts_zero_pages: bool
    absent_bytes: int
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class MemoryUsage(Result):
    """Each byte of each mapping is in one row."""

    rows: tuple[Row, ...]  # the largest first
    total: Row
    allocator: str | None  # "glibc", "musl", or the file name of the library that replaces it
    arenas: int
    tracked_malloc: int | None  # what NMT saw the JVM itself take from malloc, buffers included
    files: tuple[MappedFile, ...] = ()  # those of a megabyte or more, the largest first
    file_bytes: int = 0  # committed, but left out of `touched` as a file's
    counts_zero_pages: bool = True  # False if `touched` misses pages that hold only zeros

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, owner: str) -> Row:
        nothing = Row(owner, 0, 0, self.total.resident and 0, self.total.touched and 0)
        return next((row for row in self.rows if row.owner == owner), nothing)

    def table(self) -> tuple[list[str], list[list[str]]]:
        """Headings and rows, for people."""
        columns = [name for name in SIZES if getattr(self.total, name) is not None]
        return ["Owner", *(f">{name.title()}" for name in columns)], [
            [row.owner, *(human_size(getattr(row, name)) for name in columns)]
            for row in (*self, self.total)
        ]

    def notes(self) -> Iterator[str]:
        """Sentences on how to read the rows, as `memory` prints them under its table."""
        if self.total.resident is None and self.total.touched is not None:
            yield (
                f"The RSS was about {human_size(self.total.touched)}, less what was in swap, plus "
                f"what was in RAM of {human_size(self.file_bytes)} of mapped files. "
                "A core records neither."
            )
            if not self.counts_zero_pages:
                yield (
                    "This core does not tell a page of zeros from an unused one, so Touched misses "
                    "such pages, except under Java objects and direct buffers."
                )
        is_read = self["malloc, in use"].reserved > 0
        if self.allocator == "musl":
            yield "The allocator is musl's, whose blocks in use are not told from free ones."
        elif self.allocator not in ("glibc", None):
            unread = ", and its memory counts as unexplained. `malloc arenas` says why"
            yield f"{self.allocator} replaces malloc here{'' if is_read else unread}."
        if is_read and self.tracked_malloc is not None:
            used = self["malloc, in use"].committed + self["direct buffers"].committed
            yield (
                f"Of {human_size(used)} from malloc, direct buffers included, NMT accounts for "
                f"{human_size(self.tracked_malloc)}. "
                "The rest is native libraries' and malloc's own."
            )


Ledger = MemoryUsage  # an alias


def read_usage(context: Context, search_heap: bool) -> MemoryUsage:
    tracked, problems = None, []
    with context.paused():
        raw = _core.memory_usage(context.session, search_heap)
        try:
            summary = Nmt(context).summary()
            tracked = summary.tracking_overhead + sum(t.malloc.size + t.arena.size for t in summary)
        except UnavailableError:
            pass
        except Error as cause:
            problems.append(Problem("NMT's share of malloc", str(cause)))
    rows = tuple(sorted(raw.rows, key=lambda row: row.weight, reverse=True))
    if raw.absent_bytes:
        what = f"what was touched of {human_size(raw.absent_bytes)}"
        problems.append(Problem(what, "it was cut from the core"))
    resident = [row.resident for row in rows if row.resident is not None]
    touched = [row.touched for row in rows if row.touched is not None]
    total = Row(
        "total",
        sum(row.reserved for row in rows),
        sum(row.committed for row in rows),
        sum(resident) if resident else None,
        sum(touched) if touched else None,
    )
    files = [file for file in raw.files if file.mapped >= LARGE_FILE]
    files.sort(key=lambda file: (file.resident or 0, file.mapped), reverse=True)
    return MemoryUsage(
        *((*raw.problems, *problems), rows, total, raw.allocator, raw.arenas, tracked),
        *(tuple(files), raw.file_bytes, raw.counts_zero_pages),
    )
