"""`layout print`, `layout statics` and `layout constants`."""

from __future__ import annotations

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Argument, Call, Command, register
from hsprobe.commands.places import explain
from hsprobe.commands.printer import Printer, Styled
from hsprobe.records import Address

if TYPE_CHECKING:
    from hsprobe.vm_values import VmConstants, VmObject, VmValue, VmValues

PATTERN = Argument(
    "pattern", nargs="?", metavar="PATTERN", help="a part of the name; with * or ?, the whole name"
)
LARGEST_PLAIN = 0xFFFF


def number(value: int) -> str:
    return f"{value} ({value:#x})" if value > LARGEST_PLAIN else str(value)


def value_text(each: VmValue) -> str:
    if each.value is None:
        return f"at {each.address:#x}"
    if isinstance(each.value, Address):
        return f"{each.value:#x}  {explain(each.value, each.owners)}".rstrip()
    return number(each.value) if isinstance(each.value, int) else str(each.value)


def declaration(each: VmValue) -> str:
    name = f"{each.holder}::{each.name}" if each.holder else each.name
    return f"{each.type} {name}".lstrip()


def render_object(result: VmObject, call: Call, out: Printer) -> None:
    out.line(Styled(f"{result.type} at {result.address:#x}", "bold"))
    if result.dynamic_type not in (None, result.type):
        out.line(f"Its vtable is that of {result.dynamic_type}.")
    rows = [(it.address - result.address, f"{declaration(it)} = {value_text(it)}") for it in result]
    out.table([">Offset", "Field"], rows)
    if result.left_out:
        note = f"Left out: {result.left_out} whose offsets take this JDK's debug info to confirm."
        out.line(Styled(note, "dim"))


def render_statics(result: VmValues, call: Call, out: Printer) -> None:
    for each in result:
        out.line(f"{declaration(each)} = {value_text(each)}")
    if not result.values:
        out.line("VMStructs lists no static of such a name.")


def render_constants(result: VmConstants, call: Call, out: Printer) -> None:
    for each in result:
        out.line(f"{each.name} = {number(each.value)}")
    if not result.constants:
        out.line("VMStructs lists no constant of such a name.")


register(
    Command(
        "layout print",
        "The fields of one of the VM's C++ objects, each pointer explained",
        lambda call: call.vm.vm_object(call.options.type, call.options.address),
        render_object,
        (
            Argument("type", metavar="TYPE", help="such as JavaThread or InstanceKlass"),
            Argument("address", metavar="ADDR", help="the object"),
        ),
    )
)
register(
    Command(
        "layout statics",
        "The values of the VM's C++ statics that VMStructs lists",
        lambda call: call.vm.vm_statics(call.options.pattern or ""),
        render_statics,
        (PATTERN,),
    )
)
register(
    Command(
        "layout constants",
        "The VM's C++ constants that VMStructs lists",
        lambda call: call.vm.vm_constants(call.options.pattern or ""),
        render_constants,
        (PATTERN,),
    )
)
