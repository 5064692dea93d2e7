"""`threads --retained`."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Call
from hsprobe.commands.printer import Printer, human_size
from hsprobe.commands.retained import named, write_caution
from hsprobe.commands.stacks_dump import Dump
from hsprobe.errors import InputError
from hsprobe.heap.threads import RetainingThread, RetainingThreads

if TYPE_CHECKING:
    from hsprobe.stacks.groups import Group
    from hsprobe.stacks.records import Thread


class RetainedDump(Dump):
    def stack(self, of: Thread | Group, notes: Sequence[tuple[int, str]]) -> None:
        if isinstance(of, RetainingThread) and of.retained is not None:
            text = f"   Retains {human_size(of.retained)}"
            if of.largest and 2 * of.largest.retained >= of.retained:
                field = of.largest.field
                via = "a local, " if field == "(in a frame)" else f"{field} -> " * bool(field)
                text += f", {human_size(of.largest.retained)} of it in {via}{named(of.largest)}"
            self.out.line(text)
        super().stack(of, notes)


def run_retained(call: Call) -> RetainingThreads:
    if call.options.group or call.options.locks:
        raise InputError("--retained goes with neither --group nor --locks")
    with call.vm.at_one_moment() as vm:
        return vm.heap.threads(search_heap=not call.options.no_heap)


def render_retained(result: RetainingThreads, call: Call, out: Printer) -> None:
    dump = RetainedDump(out, call.vm.identity.release)
    out.line(f"Threads of {result.vm}, by retained size:")
    write_caution(result.partial, out)
    out.line()
    for thread in result:
        dump.thread(thread, all_synchronizers=False)
