"""`registers` and `examine`."""

from __future__ import annotations

import signal

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Argument, Call, Command, positive, register
from hsprobe.commands.objects import summary
from hsprobe.commands.places import THREAD_HELP, chosen_thread, explain, write_frame
from hsprobe.commands.printer import Printer, Styled

if TYPE_CHECKING:
    from hsprobe.registers import Registers, Word, Words

SMALL = 1 << 32
NO_HEAP = Argument(
    "--no-heap",
    action="store_true",
    help="skip the search for the objects that pointers lead into the middle of",
)


def run(call: Call) -> Registers:
    options = call.options
    return call.vm.registers(
        chosen_thread(options.thread),
        words=options.words,
        search_heap=not options.no_heap,
        host_id=options.thread is None,
    )


def meaning(word: Word) -> str:
    signed = word.value - (word.value >> 63 << 64)
    plain = explain(word.value, word.owners)
    if not plain and word.value:
        plain = str(signed) if abs(signed) < SMALL else "not mapped"
    content = word.object and f"object: {summary(word.object)}"
    if encoded := word.if_encoded:
        what = content or explain(encoded.address, encoded.owners)
        return f"{plain}; if a {encoded.form}, {what} at {encoded.address:#x}"
    return content or plain


def render(result: Registers, call: Call, out: Printer) -> None:
    write_frame(result.thread, result.frame, out)
    out.line()
    if result.signal:
        out.line(f"The registers at the {signal.Signals(result.signal).name}:")
    for word in result.registers:
        out.line(
            Styled(f"{word.name:<4}", "bold"), f" {word.value:#018x}  {meaning(word)}".rstrip()
        )
    if result.stack:
        out.line()
        out.line("Top of the stack:")
    frames = result.thread.frames
    starts = {frames[n].sp: n for n in reversed(range(result.frame + 1, len(frames)))}
    for word in result.stack:
        if word.address in starts:
            out.line(Styled(f"#{starts[word.address]:<3} {frames[starts[word.address]]}", "cyan"))
        out.line(f"{word.address:#x}: {word.value:#018x}  {meaning(word)}".rstrip())


def run_examine(call: Call) -> Words:
    options = call.options
    return call.vm.examine(options.address, words=options.words, search_heap=not options.no_heap)


def render_words(result: Words, call: Call, out: Printer) -> None:
    for word in result:
        letters = "".join(
            chr(it) if 32 <= it < 127 else "." for it in word.value.to_bytes(8, "little")
        )
        out.line(f"{word.address:#x}: {word.value:#018x}  {letters}  {meaning(word)}".rstrip())


register(
    Command(
        "registers",
        "A thread's registers and top of stack, each value explained",
        run,
        render,
        (
            Argument("thread", nargs="?", metavar="THREAD", help=THREAD_HELP),
            Argument("--words", type=int, default=16, metavar="N", help="words of the stack (16)"),
            NO_HEAP,
        ),
    )
)
register(
    Command(
        "examine",
        "The words at an address, each value explained",
        run_examine,
        render_words,
        (
            Argument("address", metavar="ADDR", help="any address"),
            Argument("--words", type=positive, default=16, metavar="N", help="how many (16)"),
            NO_HEAP,
        ),
    )
)
