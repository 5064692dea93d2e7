"""`threads` and `bt`."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe._typing import TYPE_CHECKING, Any
from hsprobe.commands import Argument, Call, Command, register
from hsprobe.commands.printer import Printer, Styled
from hsprobe.commands.stacks_dated import read_dated
from hsprobe.commands.stacks_dump import render_threads
from hsprobe.errors import InputError
from hsprobe.stacks import debugger
from hsprobe.stacks.repeats import Repeat, fold

if TYPE_CHECKING:
    from hsprobe.heap.threads import RetainingThreads
    from hsprobe.stacks.backtraces import Backtrace, Backtraces, Local
    from hsprobe.stacks.groups import Groups
    from hsprobe.stacks.records import Threads

FEWEST_FOLDED = 50


def run_threads(call: Call) -> Threads | Groups | RetainingThreads:
    options = call.options
    if options.heap and options.no_heap:
        raise InputError("give --heap or --no-heap, not both")
    if options.retained:
        from hsprobe.commands.stacks_retained import run_retained

        return run_retained(call)
    stacks = call.vm.stacks
    with call.vm.paused():
        # Only a person reads the line that says what is left out, so JSON leaves nothing out.
        if not options.heap and not options.no_heap:
            options.heap = options.json or stacks.is_heap_search_worthwhile()
        if options.group:
            return stacks.groups(search_heap=options.heap)
        return read_dated(call.vm, search_heap=options.heap)


def run_bt(call: Call) -> Backtraces:
    wanted: str | None = call.options.thread
    if call.options.all and wanted is not None:
        raise InputError("give a thread or --all, not both")
    stacks = call.vm.stacks
    if call.options.all:
        return stacks.backtraces(with_locals=call.options.locals)
    thread: int | str | None
    try:
        thread = debugger.selected_thread() if wanted is None else int(wanted, 0)
    except ValueError:
        thread = wanted
    return stacks.backtrace(thread, with_locals=call.options.locals, host_id=wanted is None)


def render_locals(variables: Sequence[Local], out: Printer) -> None:
    for each in variables:
        value = Styled("<not kept>", "dim") if each.value is None else each.value
        out.line(" " * 8, f"{each.type} " if each.type else "", each.name, " = ", value)


def render_backtrace(trace: Backtrace, out: Printer) -> None:
    kind = "Virtual thread" if trace.os_id is None else f"Thread {trace.os_id}"
    name = "" if trace.name is None else f' "{trace.name}"'
    out.line(Styled(f"{kind}{name}{' (crashed)' * trace.is_crashed}:", "bold"))
    # Java frames stay, as each may have other locals.
    keys = [frame.pc if frame.native else -number for number, frame in enumerate(trace.frames)]
    for number in fold(keys, FEWEST_FOLDED):
        if isinstance(number, Repeat):
            out.line(Styled(number, "dim"))
            continue
        frame = trace.frames[number]
        text = Styled(frame, "cyan") if frame.java else frame
        out.line(f"#{number:<3} {frame.pc:#018x} ", text)
        render_locals(frame.locals, out)
    if trace.broken:
        out.line(Styled(f"<stack ends early: {trace.broken}>", "red"))


def render_dump(result: Any, call: Call, out: Printer) -> None:
    if call.options.retained:
        from hsprobe.commands.stacks_retained import render_retained

        render_retained(result, call, out)
        return
    render_threads(result, call, out)
    if result.native_stacks:
        out.line(Styled("Native frames of the threads that show no Java frames:", "bold"))
    for trace in result.native_stacks:
        out.line()
        render_backtrace(trace, out)


def render_bt(result: Backtraces, call: Call, out: Printer) -> None:
    for number, trace in enumerate(result):
        if number:
            out.line()
        render_backtrace(trace, out)


register(
    Command(
        "threads",
        "Every thread's Java stack, with locks and deadlocks, as `jstack -l` prints them",
        run_threads,
        render_dump,
        (
            Argument("--group", action="store_true", help="fold threads with the same stack"),
            Argument(
                "--locks", action="store_true", help="list the locks, with owners and waiters"
            ),
            Argument("--retained", action="store_true", help="sort by what each thread retains"),
            Argument(
                "--heap",
                action="store_true",
                help="search even a large heap for the synchronizers that nobody waits for",
            ),
            Argument(
                "--no-heap",
                action="store_true",
                help="skip the search for unmounted virtual threads and uncontended synchronizers",
            ),
        ),
    )
)
register(
    Command(
        "bt",
        "One thread's native and Java frames, in order",
        run_bt,
        render_bt,
        (
            Argument(
                "thread",
                nargs="?",
                metavar="THREAD",
                help="a name, a nid, or a virtual thread's #ID; "
                "by default the selected thread, the crashed one, or main",
            ),
            Argument("--all", action="store_true", help="show every thread"),
            Argument("--locals", action="store_true", help="show Java arguments and locals"),
        ),
    )
)
