"""`search`."""

from __future__ import annotations

import re

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Argument, Call, Command, positive, register
from hsprobe.commands.places import explain
from hsprobe.commands.printer import Printer, Styled
from hsprobe.errors import InputError
from hsprobe.occurrences import AREAS

if TYPE_CHECKING:
    from hsprobe.occurrences import Hit, Occurrences

NUMBER = re.compile(r"-?(0[xX][0-9a-fA-F]{1,32}|[1-9][0-9]{0,31}|0)")


def value_of(call: Call) -> int | str | bytes:
    typed: str = call.options.value
    if call.options.text and call.options.hex:
        raise InputError("give --text or --hex, not both")
    if call.options.hex:
        try:
            return bytes.fromhex(typed)
        except ValueError:
            raise InputError(f"`{typed}` is not bytes in hex, such as cafebabe") from None
    if call.options.text:
        return typed
    if NUMBER.fullmatch(typed):
        return int(typed, 0)
    return call.evaluate(typed) if re.match(r"\$\w|0[xX]", typed) else typed


def run(call: Call) -> Occurrences:
    options, value = call.options, value_of(call)
    return call.vm.search(
        value, span=options.span, width=options.width, areas=options.areas, limit=options.limit
    )


def where(hit: Hit) -> str:
    thread = f"thread {hit.os_id}" if hit.thread is None else f'"{hit.thread}"'
    if hit.address is None:
        return f"{hit.register} of {thread}"
    if hit.frame is not None:
        return f"stack of {thread}, frame #{hit.frame} {hit.frame_text}"
    if hit.os_id is not None:
        side = "in or above its last frame" if hit.is_above_frames else "below its sp"
        return f"stack of {thread}, {side}"
    text = explain(hit.address, hit.owners)
    is_between = hit.area == "heap" and hit.owners and hit.owners[0].kind != "object"
    return f"{text}, in no object" if is_between else text


def render(result: Occurrences, call: Call, out: Printer) -> None:
    typed, shows_values = call.options.value, call.options.span > 1
    rows: list[list[object]] = []
    for count in result.counts:
        hits = [hit for hit in result if hit.area == count.area]
        for hit in hits:
            text = where(hit)
            if (hit.before or hit.after) and not call.options.hex:
                text += f': "{hit.before}{typed}{hit.after}"'
            rows.append([hit.address, hit.area, hit.form, *[hit.value] * shows_values, text])
        if count.hits > len(hits):
            more = Styled(f"... {count.hits - len(hits):,} more; --limit shows them", "dim")
            rows.append(["", count.area, "", *[""] * shows_values, more])
    if rows:
        out.table(["Address", "Area", "As", *["Value"] * shows_values, "Where"], rows)
    total = f"{result.total:,} hit{'s' * (result.total != 1)}" if result.total else "No hit"
    out.line(f"{total}.")
    if not result.total and typed.isdecimal() and isinstance(value_of(call), int):
        out.line("It was taken for a number. --text looks for its digits.")


register(
    Command(
        "search",
        "Where a pointer, a number or some text occurs, each hit explained",
        run,
        render,
        (
            Argument("value", metavar="VALUE", help="a number or address; anything else is text"),
            Argument("--text", action="store_true", help="take VALUE as text, even if a number"),
            Argument("--hex", action="store_true", help="take VALUE as bytes in hex"),
            Argument(
                "--span",
                type=positive,
                default=1,
                metavar="BYTES",
                help="find pointers to any of this many bytes from VALUE on",
            ),
            Argument("--width", type=int, choices=(4, 8), default=8, help="a number's bytes (8)"),
            Argument(
                "--in", dest="areas", action="append", choices=AREAS, help="search this area only"
            ),
            Argument(
                "--limit", type=positive, default=10, metavar="N", help="hits in each area (10)"
            ),
        ),
    )
)
