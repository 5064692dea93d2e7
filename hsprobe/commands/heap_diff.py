"""`heap diff`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

from hsprobe._typing import TYPE_CHECKING, TypeVar
from hsprobe.commands import Argument, Call, Command, positive, register
from hsprobe.commands.loaders import write_held_path
from hsprobe.commands.printer import Printer, Styled, human_size
from hsprobe.errors import InputError

if TYPE_CHECKING:
    from hsprobe.heap.diff import ClassGrowth, Diff, HolderGrowth

Row = TypeVar("Row", bound="ClassGrowth | HolderGrowth")

SHRUNK_SHOWN = 5


def run_diff(call: Call) -> Diff:
    from hsprobe.saved import is_saved

    options = call.options
    if options.live and options.all:
        raise InputError("give --live or --all, not both")
    live = options.live if options.live or options.all else None
    with ExitStack() as stack:
        baseline = options.baseline
        if not is_saved(baseline):
            baseline = stack.enter_context(call.vm.open_another(baseline))
        vm = stack.enter_context(call.vm.at_one_moment())
        return vm.heap.diff(baseline, live=live, paths=options.limit)


def signed_size(size: int) -> str:
    return ("+" if size > 0 else "") + human_size(size)


def ends(rows: Sequence[Row], limit: int) -> list[Row | int]:
    """What grew most, the number of rows left out, and what shrank most."""
    grown = [row for row in rows if row.bytes_growth >= 0][:limit]
    shrunk = [row for row in rows if row.bytes_growth < 0][-min(limit, SHRUNK_SHOWN) :]
    left_out = len(rows) - len(grown) - len(shrunk)
    return [*rows] if len(rows) <= limit or not left_out else [*grown, left_out, *shrunk]


def more(count: int) -> tuple[object, ...]:
    return "", "", "", "", Styled(f"... {count:,} more; --limit shows them", "dim")


def class_cells(row: ClassGrowth) -> tuple[object, ...]:
    is_exact = row.instances_growth is not None
    return (
        "at least " * (not is_exact) + signed_size(row.bytes_growth),
        f"{row.instances_growth:+,}" if is_exact else None,
        *(human_size(row.bytes), f"{row.instances:,}", row.name),
    )


def holder_cells(row: HolderGrowth) -> tuple[object, ...]:
    return (
        *(signed_size(row.bytes_growth), f"{row.objects_growth:+,}"),
        *(human_size(row.bytes), f"{row.objects:,}", f"({row.name})" if row.is_root else row.name),
    )


def render_diff(result: Diff, call: Call, out: Printer) -> None:
    limit = call.options.limit
    text = f"{'Reachable' if result.live else 'All'} objects: {result.instances:,}"
    if result.bytes_growth is None:
        out.line(f"{text}, {human_size(result.bytes)}")
    else:
        growth = signed_size(result.bytes_growth)
        out.line(f"{text} ({result.instances_growth:+,}), {human_size(result.bytes)} ({growth})")
    for note in result.notes:
        out.line(Styled(note, "yellow"))
    out.line()
    headings = [">Growth", ">Objects", ">Size now", ">Objects now"]
    if result.classes:
        rows = ends(result.classes, limit)
        out.table(
            [*headings, "Class"], (more(r) if isinstance(r, int) else class_cells(r) for r in rows)
        )
    else:
        out.line("No class has changed.")
    if not result.holders:
        return
    out.line()
    holders = ends(result.holders, limit)
    out.table(
        [*headings, "Holder"], (more(r) if isinstance(r, int) else holder_cells(r) for r in holders)
    )
    grown = sum(max(row.bytes_growth, 0) for row in result.holders)
    for row in result.holders:
        if row.path and row.bytes_growth >= grown / 10:
            out.line()
            out.line(Styled(row.name, "bold"), f" grew by {human_size(row.bytes_growth)}:")
            write_held_path(row.path, out)


register(
    Command(
        "heap diff",
        "Growth by class and by holder, since another core or a saved histogram",
        run_diff,
        render_diff,
        (
            Argument(
                "baseline",
                metavar="EARLIER",
                help="a core, or the saved output of `heap histo`, jcmd or jmap",
            ),
            Argument("--live", action="store_true", help="count reachable objects only"),
            Argument("--all", action="store_true", help="count garbage too"),
            Argument("--limit", type=positive, default=10, metavar="N", help="rows of growth (10)"),
        ),
    )
)
