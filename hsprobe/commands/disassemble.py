"""`disassemble`."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Argument, Call, Command, positive, register
from hsprobe.commands.places import THREAD_HELP, chosen_thread, is_expression, write_frame
from hsprobe.commands.printer import Printer, Styled
from hsprobe.disassembly import Disassembly, Instruction, Listing
from hsprobe.errors import InputError

if TYPE_CHECKING:
    from hsprobe.classes.bytecode import Bytecodes
    from hsprobe.stacks.records import Frame

TEXT_WIDTH = 36
BYTES_SHOWN = 12


def run(call: Call) -> Disassembly | Bytecodes:
    options = call.options
    where = options.where
    if where is not None and is_expression(where):
        where = call.evaluate(where)
    by_default = where is None and options.thread is None
    thread = chosen_thread(options.thread) if by_default or options.thread is not None else None
    if options.bytecode:
        if options.bytes or options.intel:
            raise InputError("--bytes and --intel are for machine code, not for --bytecode")
        return call.vm.classes.bytecode(
            where, thread=thread, frame=options.frame, host_id=by_default
        )
    return call.vm.disassemble(
        where,
        thread=thread,
        frame=options.frame,
        around=None if options.all else options.around,
        intel=options.intel,
        host_id=by_default,
    )


def title(listing: Listing) -> str:
    facts = [f"{listing.kind}: {listing.name or 'no name is known'}"]
    if listing.module:
        facts[0] += f" in {listing.module}"
    if listing.method:
        facts += [f"compile id {listing.compile_id}"]
        facts += ["native wrapper" if listing.method.is_native else f"tier {listing.tier}"]
        facts += [f"OSR at bci {listing.osr_bci}"] * (listing.osr_bci is not None)
        facts += [listing.state or ""]
    return ", ".join(facts)


def write_inlining(frames: Sequence[Frame], out: Printer) -> None:
    if not frames:
        out.line(Styled("   ; no line recorded", "dim"))
    for depth, frame in enumerate(frames):
        start = "    inlined in " if depth else "~ " * frame.is_approximate
        out.line(Styled(f"   ; {start}{frame.method} ({frame.place}), bci {frame.bci}", "cyan"))


def write_instruction(listing: Listing, each: Instruction, call: Call, out: Printer) -> None:
    is_marked = listing.marked is not None and 0 <= listing.marked - each.address < each.size
    shown = bytes.fromhex(each.bytes)[:BYTES_SHOWN].hex(" ") + " ..." * (each.size > BYTES_SHOWN)
    text = each.text or f"({each.size:,} byte{'s' * (each.size > 1)}: {shown})"
    comments = [each.comment]
    if is_marked and listing.marked != each.address:
        comments.append(f"{listing.marked:#x} is inside this, not at its start")
    elif is_marked:
        comments.append(listing.access)
    comment = "; ".join(filter(None, comments))
    offset = f"<+{each.address - listing.start}>".ljust(len(str(listing.size)) + 3)
    raw = f"{each.bytes if each.text else '':<22} " * call.options.bytes
    line = f"{'=>' if is_marked else '  '} {each.address:#x} {offset}  {raw}"
    line += f"{text:<{TEXT_WIDTH}} " if comment else text
    out.line(
        Styled(line, "yellow") if is_marked else line, Styled(comment and f"; {comment}", "dim")
    )


def write_omitted(count: int, out: Printer) -> None:
    if count:
        out.line(Styled(f"   ... {count:,} more; --all shows them", "dim"))


def write_listing(listing: Listing, call: Call, out: Printer) -> None:
    place = f" ({listing.start:#x}, {listing.size:,} bytes)" * (listing.kind != "memory")
    out.line(Styled(title(listing), "bold"), Styled(place, "dim"))
    write_omitted(listing.omitted_before, out)
    inlining: Sequence[Frame] = ()
    for each in listing:
        if each.label:
            out.line(f"[{each.label}]")
        if each.inlining != inlining and (each.inlining or not each.label):
            write_inlining(each.inlining, out)
        inlining = each.inlining
        write_instruction(listing, each, call, out)
    write_omitted(listing.omitted_after, out)
    if listing.marked == listing.start + listing.size:
        out.line(Styled(f"=> {listing.marked:#x} is the end of this code", "yellow"))


def render(result: Disassembly | Bytecodes, call: Call, out: Printer) -> None:
    if result.thread and result.frame is not None:
        write_frame(result.thread, result.frame, out)
    if not isinstance(result, Disassembly):
        from hsprobe.commands.bytecode import render_bytecode

        render_bytecode(result, call, out)
        return
    for number, listing in enumerate(result):
        if number or result.thread:
            out.line()
        write_listing(listing, call, out)
    if any(each.inlining[0].is_approximate for one in result for each in one if each.inlining):
        out.line(Styled("A line after ~ is that of the next pc that the JIT recorded.", "dim"))


register(
    Command(
        "disassemble",
        "Machine code or bytecode with its Java lines: at a thread's pc, or of a method or stub",
        run,
        render,
        (
            Argument(
                "where",
                nargs="?",
                metavar="ADDR|CLASS.METHOD",
                help="or a stub's or native function's name; by default where a thread stands",
            ),
            Argument("--thread", metavar="THREAD", help=THREAD_HELP),
            Argument("--frame", type=int, metavar="N", help="this frame, as `bt` numbers them"),
            Argument(
                "--around",
                type=positive,
                default=12,
                metavar="N",
                help="instructions on each side of the pc or address (12)",
            ),
            Argument(
                "--bytecode", action="store_true", help="the method's bytecode, as `javap -c`"
            ),
            Argument("--all", action="store_true", help="show the whole routine"),
            Argument("--bytes", action="store_true", help="show each instruction's bytes"),
            Argument("--intel", action="store_true", help="use Intel's syntax, not AT&T's"),
        ),
    )
)
