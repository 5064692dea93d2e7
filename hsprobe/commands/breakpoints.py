"""`break` and `catch`. The plugins carry them out: see hsprobe.plugins.breakpoints."""

from __future__ import annotations

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING, Callable
from hsprobe.commands import Argument, Call, Command, register
from hsprobe.commands.printer import Printer
from hsprobe.errors import InputError
from hsprobe.records import Result

if TYPE_CHECKING:
    from argparse import Namespace


@dataclass(frozen=True)
class Breakpoint(Result):
    number: int  # the debugger's
    description: str
    is_pending: bool
    notes: tuple[str, ...]


add_breakpoint: Callable[[str, Namespace], Breakpoint] | None = None  # set by the plugin


def render(result: Breakpoint, call: Call, out: Printer) -> None:
    out.line(f"Breakpoint {result.number}: {result.description}")
    for note in result.notes:
        out.line(f"  {note}")


def define(name: str, summary: str, *arguments: Argument) -> None:
    def run(call: Call) -> Breakpoint:
        if add_breakpoint is None:
            raise InputError(
                f"`{name}` needs a debugger. Start `hsprobe gdb -p PID` or `hsprobe lldb -p PID`, "
                f"and give `jvm {name}` there"
            )
        return add_breakpoint(name, call.options)

    register(Command(name, f"In a debugger, stop {summary}", run, render, arguments))


define(
    "break",
    "when a Java method or its JNI function is entered",
    Argument(
        "subject",
        metavar="CLASS.METHOD",
        help="such as com.shop.Cart.add, or one overload: 'com.shop.Cart.add(I'",
    ),
)
define(
    "catch exception",
    "when a Java exception is made",
    Argument(
        "subject",
        nargs="?",
        default="java.lang.Throwable",
        metavar="CLASS",
        help="only this class and its subclasses; the package may be left out",
    ),
)
define("catch oom", "at an OutOfMemoryError")
define("catch gc", "at the start of a collection")
define("catch references", "at the start of reference processing")
