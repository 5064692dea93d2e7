"""`inspect` and `whatis`, and how any command shows an object."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hsprobe.commands import Argument, Call, Command, positive, register
from hsprobe.commands.printer import Printer, Styled, human_size
from hsprobe.heap.records import type_name
from hsprobe.records import Address

if TYPE_CHECKING:
    from hsprobe.heap.records import Inspection, Owners, Slot, View


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def brief(view: View | None, *, address: bool = True) -> str:
    if view is None:
        return "(damaged)"
    name = view.class_name
    if name.startswith("["):
        name = type_name(name).replace("[]", f"[{view.length}]", 1)
    elif name == "java.lang.Class":
        name = f"class {view.text or '(primitive)'}"
    elif view.text is not None and view.length is not None:
        cut = len(view.text.encode("utf-16-le", "surrogatepass")) // 2 < view.length
        name = quoted(view.text) + f"... ({view.length} characters)" * cut
    return f"{name} @ {view.address:#x}" if address else name


def value_text(slot: Slot) -> str:
    if isinstance(slot.value, Address):
        return brief(slot.object) if slot.object else f"{slot.value:#x} (damaged)"
    if isinstance(slot.value, str):
        return f"'{slot.value}'"
    return "null" if slot.value is None else str(slot.value).lower()


def write_slots(view: View, indent: str, first: int, out: Printer) -> None:
    for index, slot in enumerate(view.slots, first):
        kind = Styled("static " * slot.is_static + f"{slot.type} ", "dim") if slot.name else ""
        out.line(indent, kind, slot.name or f"[{index}]", " = ", value_text(slot))
        if slot.object:
            write_slots(slot.object, indent + "  ", 0, out)
    left = (view.length or 0) - first - len(view.slots)
    if view.expanded and view.class_name.startswith("[") and left > 0:
        out.line(indent, Styled(f"... {left} more", "dim"))


def run_inspect(call: Call) -> Inspection:
    options = call.options
    return call.vm.heap.inspect(
        options.address, depth=options.depth, limit=options.limit, characters=options.characters
    )


def render_inspection(result: Inspection, call: Call, out: Printer) -> None:
    out.line(Styled(brief(result.object), "bold"), f", {result.object.size} bytes")
    write_slots(result.object, "  ", 0, out)


def render_owners(result: Owners, call: Call, out: Printer) -> None:
    address = call.options.address
    if not result.owners:
        out.line(f"{address:#x} is not mapped.")
    for owner in result.owners:
        size = "" if owner.size is None else f", {human_size(owner.size)}"
        place = f" ({owner.start:#x} + {address - owner.start:#x}{size})"
        out.line(Styled(owner.kind, "bold"), f": {owner.description or '?'}", Styled(place, "dim"))


register(
    Command(
        "inspect",
        "A Java object with its fields or elements",
        run_inspect,
        render_inspection,
        (
            Argument("address", metavar="ADDR", help="the object"),
            Argument("--depth", type=positive, default=1, metavar="N", help="levels to open (1)"),
            Argument("--limit", type=positive, default=20, metavar="N", help="elements shown (20)"),
            Argument(
                "--characters", type=positive, default=200, metavar="N", help="of a string (200)"
            ),
        ),
    )
)
register(
    Command(
        "whatis",
        "What an address belongs to: object, class, method, code, stack, region or symbol",
        lambda call: call.vm.whatis(call.options.address),
        render_owners,
        (Argument("address", metavar="ADDR", help="any address"),),
    )
)
