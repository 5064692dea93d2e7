"""`memory`."""

from __future__ import annotations

from hsprobe.commands import Call, Command, register
from hsprobe.commands.printer import Printer
from hsprobe.memory import Ledger


def render(ledger: Ledger, call: Call, out: Printer) -> None:
    out.table(*ledger.table())
    for note in ledger.notes():
        out.line(note)


register(
    Command(
        "memory", "Every mapping of the process, by owner", lambda call: call.vm.memory(), render
    )
)
