"""`heap waste`."""

from __future__ import annotations

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Argument, Call, Command, positive, register
from hsprobe.commands.objects import brief
from hsprobe.commands.printer import Printer, Styled, human_size
from hsprobe.heap.views import type_name

if TYPE_CHECKING:
    from hsprobe.heap.waste import Waste, WasteGroup


def row_of(group: WasteGroup) -> list[object]:
    amounts = [human_size(group.bytes), f"{group.count:,}"]
    if group.holder is None:
        return [*amounts, brief(group.example)]
    holder = type_name(group.holder) if group.holder.startswith("[") else group.holder
    return [*amounts, holder, brief(group.example)]


def render_waste(result: Waste, call: Call, out: Printer) -> None:
    kinds = {
        "Duplicate strings": result.duplicate_strings,
        "Duplicate arrays": result.duplicate_arrays,
        "Empty collections": result.empty_collections,
        "Oversized collections": result.oversized_collections,
        "Boxed numbers": result.boxes,
    }
    total = sum(kind.bytes for kind in kinds.values())
    share = f" ({total / result.reachable_bytes:.0%})" if result.reachable_bytes else ""
    out.line(
        f"Up to {human_size(total)} of {human_size(result.reachable_bytes)} reachable "
        f"could be saved{share}."
    )
    for title, kind in sorted(kinds.items(), key=lambda item: -item[1].bytes):
        out.line()
        out.line(Styled(f"{title}: {human_size(kind.bytes)} in {kind.count:,} objects", "bold"))
        if kind.groups:
            held = ["Held by"] * (kind.groups[0].holder is not None)
            out.table([">Wasted", ">Objects", *held, "Example"], map(row_of, kind.groups))


register(
    Command(
        "heap waste",
        "Duplicate strings and arrays, empty and oversized collections, and boxed numbers",
        lambda call: call.vm.heap.waste(limit=call.options.limit),
        render_waste,
        (
            Argument(
                "--limit", type=positive, default=10, metavar="N", help="rows of each kind (10)"
            ),
        ),
    )
)
