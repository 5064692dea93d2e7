"""What `vm.heap.sql` gives."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat

from hsprobe._dataclasses import dataclass
from hsprobe._typing import Union
from hsprobe.records import Address, Problem, Result

Cell = Union[Address, int, float, str, None]


@dataclass(frozen=True)
class Table(Result):
    """Iterates over its rows."""

    columns: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]

    def __iter__(self) -> Iterator[tuple[Cell, ...]]:
        return iter(self.rows)


def table_from_cells(
    problems: tuple[Problem, ...],
    columns: tuple[str, ...],
    types: str,
    integers: tuple[int, ...],
    reals: tuple[float, ...],
    texts: tuple[str, ...],
) -> Table:
    """See hs_sql_result."""
    numbers = iter(integers)
    sources: dict[str, Iterator[Cell]] = {
        "n": repeat(None),
        "i": numbers,
        "a": map(Address, numbers),
        "r": iter(reals),
        "t": iter(texts),
    }
    cells = (next(sources[letter]) for letter in types)
    return Table(problems, columns, tuple(zip(*[cells] * len(columns))))
