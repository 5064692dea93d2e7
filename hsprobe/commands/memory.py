"""`memory`."""

from __future__ import annotations

from contextlib import nullcontext

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Argument, Call, Command, register
from hsprobe.commands.printer import Printer, Styled, human_size
from hsprobe.memory import MemoryUsage

if TYPE_CHECKING:
    from hsprobe.memory_growth import Growth, MemoryGrowth

FILES_SHOWN = 5


def run(call: Call) -> MemoryUsage | MemoryGrowth:
    earlier, search_heap = call.options.since, not call.options.no_heap
    if earlier is None:
        return call.vm.memory(search_heap=search_heap)
    from hsprobe.saved import is_saved

    with nullcontext(earlier) if is_saved(earlier) else call.vm.open_another(earlier) as baseline:
        return call.vm.memory_since(baseline, search_heap=search_heap)


def render_growth(result: MemoryGrowth, out: Printer) -> None:
    names = ("touched", "resident", "committed", "reserved")
    sizes = [name for name in names if getattr(result.total, f"{name}_growth") is not None]

    def cells(row: Growth) -> list[str]:
        changes = [getattr(row, f"{name}_growth") for name in sizes]
        signed = ["+" * (change > 0) + human_size(change) for change in changes]
        return [row.owner, *signed, human_size(getattr(row, sizes[0]))]

    changed = [row for row in result if any(getattr(row, f"{name}_growth") for name in sizes)]
    headings = ["Owner", *(f">{name.title()}" for name in sizes), f">{sizes[0].title()} now"]
    out.table(headings, map(cells, [*changed, result.total]))
    for note in result.notes:
        out.line(Styled(note, "yellow"))


def render(usage: MemoryUsage | MemoryGrowth, call: Call, out: Printer) -> None:
    if not isinstance(usage, MemoryUsage):
        render_growth(usage, out)
        return
    out.table(*usage.table())
    for note in usage.notes():
        out.line(note)
    if usage.files:
        out.line()
        write_files(usage, out)


def write_files(usage: MemoryUsage, out: Printer) -> None:
    is_live = usage.total.resident is not None
    out.table(
        [">Mapped", *[">Resident"] * is_live, "Row", "File"],
        [
            [
                human_size(file.mapped),
                *[human_size(file.resident or 0)] * is_live,
                file.owner,
                file.path,
            ]
            for file in usage.files[:FILES_SHOWN]
        ],
    )
    rest = usage.files[FILES_SHOWN:]
    if rest:
        size = human_size(sum(file.mapped for file in rest))
        out.line(Styled(f"... {len(rest):,} more, {size} in all; --json lists them", "dim"))


register(
    Command(
        "memory",
        "Every mapping of the process, by owner",
        run,
        render,
        (
            Argument(
                "--since",
                metavar="EARLIER",
                help="show the growth since this core, or this saved `memory --json`",
            ),
            Argument(
                "--no-heap",
                action="store_true",
                help="skip the search for direct buffers with no cleaner, for a shorter pause",
            ),
        ),
    )
)
