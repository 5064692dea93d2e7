"""`heap sql`."""

from __future__ import annotations

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Argument, Call, Command, register
from hsprobe.commands.printer import Printer, Styled
from hsprobe.errors import InputError
from hsprobe.records import Address

if TYPE_CHECKING:
    from hsprobe.heap.sql import Cell, Table

FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
WIDEST_CELL = 200


def csv_cell(cell: Cell) -> str:
    """Text is always quoted, as a spreadsheet may split at `;` and find a formula there."""
    if not isinstance(cell, str):
        return "" if cell is None else repr(cell)
    is_risky = cell.lstrip().startswith(FORMULA_STARTS) or cell.startswith("\t")
    return '"' + "'" * is_risky + cell.replace('"', '""') + '"'


def table_cell(cell: Cell) -> object:
    if cell is None:
        return Styled("NULL", "dim")
    if isinstance(cell, str):
        return cell[:WIDEST_CELL] + f"... ({len(cell)} characters)" * (len(cell) > WIDEST_CELL)
    return repr(cell)


def is_number(cell: Cell) -> bool:
    return isinstance(cell, (int, float)) and not isinstance(cell, Address)


def run_sql(call: Call) -> Table:
    if call.options.csv and call.options.json:
        raise InputError("give --csv or --json, not both")
    return call.vm.heap.sql(call.options.query, live=call.options.live)


def render_table(result: Table, call: Call, out: Printer) -> None:
    if call.options.csv:
        for row in (result.columns, *result.rows):
            out.line(",".join(map(csv_cell, row)) or '""')
        return
    headings = [
        ">" * any(is_number(row[index]) for row in result) + name.lstrip(">")
        for index, name in enumerate(result.columns)
    ]
    out.table(headings, ([*map(table_cell, row)] for row in result))
    if not result.rows:
        out.line(Styled("No rows.", "dim"))


register(
    Command(
        "heap sql",
        "SQL over the heap, with a table for each class",
        run_sql,
        render_table,
        (
            Argument("query", metavar="QUERY", help="one SELECT, in SQLite's dialect"),
            Argument("--live", action="store_true", help="only what is reachable from the roots"),
            Argument("--csv", action="store_true", help="print CSV that holds no formula"),
        ),
    )
)
