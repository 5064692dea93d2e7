"""`report`."""

from __future__ import annotations

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import FORCE, Argument, Call, Command, register
from hsprobe.commands.printer import Printer, Styled

if TYPE_CHECKING:
    from hsprobe.report.records import Triage


def run(call: Call) -> Triage:
    options = call.options
    return call.vm.report(strings=options.strings, html=options.html, force=options.force)


def render(triage: Triage, call: Call, out: Printer) -> None:
    from hsprobe.report.blocks import blocks

    for rank, conclusion in enumerate(triage.conclusions, 1):
        mark = " (inferred)" * conclusion.is_inferred
        out.line(Styled(f"{rank}. {conclusion.summary}", "bold"), mark)
        for line in conclusion.evidence:
            out.line("     ", line)
        if conclusion.remedy:
            out.line("   Remedy: ", conclusion.remedy)
        if conclusion.command:
            out.line("   Next: ", Styled(conclusion.command, "cyan"))
    if call.options.html:
        out.line(f"Wrote {call.options.html}")
        return
    for _, title, block in blocks(triage):
        if block.is_quiet:
            continue
        out.line()
        out.line(Styled(f"== {title}", "bold"))
        for line in block.lines:
            out.line(line)
        if block.rows:
            out.table(block.headings, block.rows)


register(
    Command(
        "report",
        "What went wrong, on one page, with the conclusions first",
        run,
        render,
        (
            Argument("--html", metavar="FILE", help="write it as one page, with pictures"),
            Argument("--strings", action="store_true", help="add the command line and properties"),
            FORCE,
        ),
    )
)
