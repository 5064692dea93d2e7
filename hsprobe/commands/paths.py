"""`heap roots`, and how any command shows a path."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Argument, Call, Command, register
from hsprobe.commands.objects import brief, key_text
from hsprobe.commands.printer import Printer, Styled

if TYPE_CHECKING:
    from hsprobe.heap.paths import RootPath, Step


def via_text(step: Step) -> str:
    if step.key:
        return f"[{key_text(step.key)}]"
    if frame := step.frame:
        place = (frame.source_file or "Unknown Source") + f":{frame.line}" * bool(frame.line)
        method = f"{frame.class_name}.{frame.method}({place})"
        return f'(thread "{frame.thread}", frame {frame.number}, {method}, local {frame.local})'
    if not step.repeats:
        return f"({step.skipped:,} more objects)"
    return (step.via or "") + f" ({step.repeats:,} times)" * (step.repeats > 1)


def write_steps(steps: Sequence[Step], out: Printer, indent: str = "  ") -> None:
    for step in steps:
        out.line(indent, f"{via_text(step)} -> " if step.via else "", brief(step.object))


def render_path(result: RootPath, call: Call, out: Printer) -> None:
    if not result.reachable:
        certain = "nothing that could be read" if result.problems else "nothing"
        out.line(f"{result.address:#x} is unreachable: {certain} leads to it from a root.")
        return
    out.line(Styled(f"Root: {result.root}", "bold"), f" ({result.detail})" * bool(result.detail))
    write_steps(result.steps if call.options.raw else result.folded_steps, out)
    if not result.strong:
        out.line("No strong path exists: only references or weak roots lead to it.")


register(
    Command(
        "heap roots",
        "The shortest path from a GC root to an object",
        lambda call: call.vm.heap.path_from_root(call.options.address),
        render_path,
        (
            Argument("address", metavar="ADDR", help="the object"),
            Argument("--raw", action="store_true", help="show the insides of collections too"),
        ),
    )
)
