"""`code replay`."""

from __future__ import annotations

import shlex

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import FORCE, Argument, Call, Command, positive, register
from hsprobe.commands.printer import Printer, Styled

if TYPE_CHECKING:
    from hsprobe.classes.replay import Replay


def run(call: Call) -> Replay:
    options = call.options
    return call.vm.classes.replay(options.file, compile_id=options.id, force=options.force)


def render(result: Replay, call: Call, out: Printer) -> None:
    crashed = Styled(" (crashed)" * result.is_crashed, "red")
    out.line(result.thread_name or "A compiler thread", crashed, ": ", result.task)
    known = f"{result.methods:,} methods, {result.profiles:,} profiles, {result.inlined:,} inlined"
    out.line(f"Wrote {result.path} ({known}) and {result.jar} ({result.classes:,} classes).")
    out.line("Replay it with a debug build of the same JDK, adding this JVM's own -XX flags:")
    flags = ["-XX:+ReplayCompiles", "-XX:+ReplayIgnoreInitErrors"]
    out.line(
        "  ", shlex.join(["java", *flags, f"-XX:ReplayDataFile={result.path}", "-cp", result.jar])
    )


register(
    Command(
        "code replay",
        "Write a compilation in progress as -XX:+ReplayCompiles reads it, and a jar of the classes",
        run,
        render,
        (
            Argument("file", metavar="FILE", help="the replay file; the jar goes beside it"),
            Argument(
                "--id", type=positive, metavar="N", help="the compilation, if there are several"
            ),
            FORCE,
        ),
    )
)
