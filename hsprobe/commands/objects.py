"""`inspect` and `whatis`, and how any command shows an object."""

from __future__ import annotations

import codecs
import sys

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Argument, Call, Command, positive, register
from hsprobe.commands.printer import Printer, Styled, human_size
from hsprobe.errors import Error
from hsprobe.heap.views import Inspection, type_name
from hsprobe.records import Address, Problem

if TYPE_CHECKING:
    from hsprobe.heap.records import Owners
    from hsprobe.heap.views import Primitive, Slot, View
    from hsprobe.history.throwables import Throwable

BYTES_PER_LINE = 16
SHALLOW, DEEP_RECURSION = 50, 3000
# What the kinds with keys count.
COUNTED = {"map": ("entry", "entries"), "thread local": ("thread", "threads")}


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def java_value(value: Primitive | None) -> str:
    if isinstance(value, str):
        return f"'{value}'"
    return "null" if value is None else str(value).lower()


def cut_text(text: str, length: int) -> str:
    cut = len(text.encode("utf-16-le", "surrogatepass")) // 2 < length
    return quoted(text) + f"... ({length} characters)" * cut


def text_of_bytes(view: View) -> str:
    """Its first bytes in quotes if they are UTF-8 that reads as text, but for unused zeros."""
    data = bytes.fromhex(view.hex or "")
    is_cut = len(data) < (view.length or 0)
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(data.rstrip(b"\0"), not is_cut)
    except UnicodeDecodeError:
        return ""
    if not text.strip() or not "".join(text.split()).isprintable():
        return ""
    return f" {quoted(text)}" + "..." * (is_cut or data.endswith(b"\0"))


def summary(view: View) -> str:
    name = view.class_name
    if name.startswith("["):
        return type_name(name).replace("[]", f"[{view.length}]", 1) + text_of_bytes(view)
    if name == "java.lang.Class":
        return f"class {view.text or '(primitive)'}"
    if view.text is not None and view.length is not None:
        return cut_text(view.text, view.length)
    if view.kind == "box":
        return f"{name.removeprefix('java.lang.')} {java_value(view.value)}"
    if view.kind == "enum":  # a constant with a body has a numbered class of its own
        import re

        return re.sub(r"\$\d+$", "", name) + f".{view.value}"
    if view.kind == "builder":
        return f"{name.removeprefix('java.lang.')} {cut_text(str(view.value), view.count or 0)}"
    if view.thread_name is not None:
        return f"{name} {quoted(view.thread_name)}"
    if view.count is None:
        return name
    one, many = COUNTED.get(view.kind or "", ("element", "elements"))
    return f"{name}, {view.count:,} {one if view.count == 1 else many}"


def brief(view: View | None, *, address: bool = True) -> str:
    if view is None:
        return "(damaged)"
    return f"{summary(view)} @ {view.address:#x}" if address else summary(view)


def key_text(view: View) -> str:
    """Without the address where the value is what identifies it."""
    return brief(view, address=view.text is None and view.value is None)


def reference_text(address: int | None, view: View | None) -> str:
    return brief(view) if view else f"{address:#x} (damaged)" if address else "null"


def value_text(slot: Slot) -> str:
    if isinstance(slot.value, Address):
        return reference_text(slot.value, slot.object)
    return java_value(slot.value)


def write_entries(view: View, indent: str, out: Printer) -> None:
    for index, entry in enumerate(view.entries):
        value = reference_text(entry.value, entry.object)
        if view.kind in COUNTED:
            key = entry.key_object
            label = key_text(key) if key else reference_text(entry.key, None)
            out.line(indent, "(collected)" if entry.is_stale else label, " => ", value)
            if key and (key.slots or key.entries):
                out.line(indent, Styled("  key:", "dim"))
                write_slots(key, indent + "    ", 0, out)
        else:
            value = "(collected)" if entry.is_stale and not entry.value else value
            out.line(indent, f"[{index}] = " * (view.kind != "set"), value)
        if entry.object:
            write_slots(entry.object, indent + "  ", 0, out)


def write_bytes(data: bytes, indent: str, out: Printer) -> None:
    for at in range(0, len(data), BYTES_PER_LINE):
        some = data[at : at + BYTES_PER_LINE]
        text = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in some)
        out.line(
            indent, Styled(f"{at:04x}  ", "dim"), f"{some.hex(' '):{3 * BYTES_PER_LINE}} {text}"
        )


def write_slots(view: View, indent: str, first: int, out: Printer) -> None:
    if not view.expanded:
        return
    for index, slot in enumerate(view.slots, first):
        kind = Styled("static " * slot.is_static + f"{slot.type} ", "dim") if slot.name else ""
        out.line(indent, kind, slot.name or f"[{index}]", " = ", value_text(slot))
        if slot.object:
            write_slots(slot.object, indent + "  ", 0, out)
    data = bytes.fromhex(view.hex or "")
    write_bytes(data, indent, out)
    write_entries(view, indent, out)
    if view.class_name.startswith("["):
        left = (view.length or 0) - first - len(view.slots) - len(data)
    else:
        left = 0 if view.kind == "builder" else (view.count or 0) - len(view.entries)
    if left > 0:
        out.line(indent, Styled(f"... {left} more", "dim"))


@dataclass(frozen=True)
class Inspected(Inspection):
    """In JSON `object` has the raw fields, and `content` what the text shows."""

    content: View | None
    throwables: tuple[Throwable, ...]  # if it is one: itself, its causes and what it suppressed


def throwables_of(view: View, call: Call) -> tuple[tuple[Throwable, ...], tuple[Problem, ...]]:
    if not any(each.holder == "java.lang.Throwable" and not each.is_static for each in view.slots):
        return (), ()
    try:
        found = call.vm.history.throwable(view.address)
    except Error as cause:
        return (), (Problem("its stack trace", str(cause)),)
    return found.throwables, found.problems


def run_inspect(call: Call) -> Inspected:
    options, heap = call.options, call.vm.heap
    limits = {"depth": options.depth, "limit": options.limit, "characters": options.characters}
    if options.depth > SHALLOW:  # making JSON takes several calls for each level
        sys.setrecursionlimit(max(sys.getrecursionlimit(), DEEP_RECURSION))
    with call.vm.paused():
        shown = (heap.inspect if options.raw else heap.content)(options.address, **limits)
        raw = heap.inspect(options.address, **limits) if options.json and not options.raw else shown
        throwables, missing = ((), ()) if options.raw else throwables_of(shown.object, call)
    problems = tuple(dict.fromkeys((*shown.problems, *raw.problems, *missing)))
    return Inspected(problems, raw.object, None if options.raw else shown.object, throwables)


def render_inspection(result: Inspected, call: Call, out: Printer) -> None:
    view = result.object
    capacity = "" if view.capacity is None else f", capacity {view.capacity:,}"
    out.line(Styled(brief(view), "bold"), f", {view.size} bytes{capacity}")
    write_slots(view, "  ", 0, out)
    if result.throwables:
        from hsprobe.commands.exceptions import write_stack_trace

        out.line()
        write_stack_trace(result.throwables, out)


def render_owners(result: Owners, call: Call, out: Printer) -> None:
    address = call.options.address
    if not result.owners:
        out.line(f"{address:#x} is not mapped.")
    for owner in result.owners:
        size = "" if owner.size is None else f", {human_size(owner.size)}"
        place = f" ({owner.start:#x} + {address - owner.start:#x}{size})"
        if owner.kind == "in method":  # it has no start of its own
            place = ""
        out.line(Styled(owner.kind, "bold"), f": {owner.description or '?'}", Styled(place, "dim"))


register(
    Command(
        "inspect",
        "A Java object with its fields, elements or entries",
        run_inspect,
        render_inspection,
        (
            Argument("address", metavar="ADDR", help="the object"),
            Argument("--depth", type=positive, default=1, metavar="N", help="levels to open (1)"),
            Argument("--limit", type=positive, default=20, metavar="N", help="elements shown (20)"),
            Argument(
                "--characters",
                type=positive,
                default=200,
                metavar="N",
                help="of a string, and bytes of a byte[] (200)",
            ),
            Argument("--raw", action="store_true", help="the fields of the JDK's classes too"),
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
