"""How each owner's memory has changed since an earlier core: `vm.memory_since()`."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING
from hsprobe.memory import MemoryUsage, Row
from hsprobe.records import Problem, Result
from hsprobe.saved import Saved, load_saved

if TYPE_CHECKING:
    from hsprobe.files import StrPath

REMEDY = "Give a core, or what `memory --json` printed"


@dataclass(frozen=True)
class Growth:
    """An owner's sizes now, and how much each has grown. None where either side lacks it."""

    owner: str
    reserved: int
    committed: int
    resident: int | None
    touched: int | None
    reserved_growth: int
    committed_growth: int
    resident_growth: int | None
    touched_growth: int | None


@dataclass(frozen=True)
class MemoryGrowth(Result):
    rows: tuple[Growth, ...]  # what grew most first
    total: Growth
    notes: tuple[str, ...]

    def __iter__(self) -> Iterator[Growth]:
        return iter(self.rows)

    def __getitem__(self, owner: str) -> Growth:
        return {row.owner: row for row in self.rows}[owner]


def _saved_row(row: Saved, has_touched: bool) -> Row:
    return Row(
        *(row["owner"].text(), row["reserved"].number(), row["committed"].number()),
        row["resident"].optional_number(),
        row["touched"].optional_number() if has_touched else None,
    )


def load_usage(path: StrPath) -> MemoryUsage:
    """As much of a saved result as a comparison needs."""
    saved = load_saved(path, ["memory"], REMEDY)
    has_touched = saved["total"].has("touched")
    return MemoryUsage(
        tuple(Problem(each["what"].text(), each["cause"].text()) for each in saved["problems"]),
        tuple(_saved_row(row, has_touched) for row in saved["rows"]),
        *(_saved_row(saved["total"], has_touched), None, 0, None),
        counts_zero_pages=not saved.has("counts_zero_pages") or saved["counts_zero_pages"].flag(),
    )


def _growth(now: Row, then: Row) -> Growth:
    def change(new: int | None, old: int | None) -> int | None:
        return None if new is None or old is None else new - old

    return Growth(
        *(now.owner, now.reserved, now.committed, now.resident, now.touched),
        *(now.reserved - then.reserved, now.committed - then.committed),
        *(change(now.resident, then.resident), change(now.touched, then.touched)),
    )


def _notes(now: MemoryUsage, then: MemoryUsage) -> Iterator[str]:
    if now.total.touched is None or then.total.touched is None:
        yield "One side has no figure for touched memory, so the rows are in order of committed."
    elif now.counts_zero_pages != then.counts_zero_pages:
        side = "earlier" if now.counts_zero_pages else "later"
        yield f"The {side} side misses pages that hold only zeros, so those show as a change."


def compare(now: MemoryUsage, then: MemoryUsage) -> MemoryGrowth:
    owners = dict.fromkeys(row.owner for row in (*now, *then))
    rows = [_growth(now[owner], then[owner]) for owner in owners]
    rows.sort(key=lambda row: (row.touched_growth or 0, row.committed_growth), reverse=True)
    earlier = (Problem(f"{p.what}, on the earlier side", p.cause, p.address) for p in then.problems)
    return MemoryGrowth(
        *((*now.problems, *earlier), tuple(rows)),
        *(_growth(now.total, then.total), tuple(_notes(now, then))),
    )
