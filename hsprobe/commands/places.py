"""For `disassemble`, `registers` and `search`: naming a thread, and explaining an address."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands.printer import Printer, Styled
from hsprobe.stacks import debugger

if TYPE_CHECKING:
    from hsprobe.heap.records import Owner
    from hsprobe.stacks.backtraces import Backtrace

THREAD_HELP = "a name or a nid; by default the selected thread, the crashed one, or main"


def chosen_thread(typed: str | None) -> int | str | None:
    if typed is None:
        return debugger.selected_thread()
    try:
        return int(typed, 0)
    except ValueError:
        return typed


def is_expression(typed: str) -> bool:
    """Whether it is a number or a debugger's expression, and so no name."""
    return typed[:1].isdigit() or typed[:1] in tuple("$(*&")


def write_frame(thread: Backtrace, number: int, out: Printer) -> None:
    """The thread and that frame, with the methods that share it."""
    kind = "Virtual thread" if thread.os_id is None else f"Thread {thread.os_id}"
    name = "" if thread.name is None else f' "{thread.name}"'
    out.line(Styled(f"{kind}{name}{' (crashed)' * thread.is_crashed}:", "bold"))
    for index, frame in enumerate(thread.frames[number:], number):
        out.line(f"#{index:<3} {frame.pc:#018x} {frame}")
        if not frame.java or frame.java.kind != "inlined":
            break


def explain(address: int, owners: Sequence[Owner]) -> str:
    """The innermost of `whatis`'s lines."""
    if not owners:
        return ""
    owner = owners[0]
    text = f"{owner.kind}: {owner.description or '?'}"
    offset = address - owner.start
    if owner.kind in ("object", "malloc block"):
        return f"{text} at {owner.start:#x} + {offset:#x}" if offset else text
    description = owner.description or ""
    says_enough = (
        owner.kind in ("thread stack", "heap region", "metaspace", "malloc")
        or (owner.kind == "mapping" and "/" not in description)
        or description.startswith("bci ")
    )
    return text if says_enough or not offset else f"{text} + {offset:#x}"
