"""`memory`."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe.commands import Call, Command, register
from hsprobe.commands.printer import Printer, human_size
from hsprobe.memory import Ledger


def notes(ledger: Ledger) -> Iterator[str]:
    if ledger.total.resident is None:
        yield "Committed memory can be used; a core does not record how much of it was in RAM."
    if ledger.allocator not in ("glibc", None):
        yield f"{ledger.allocator} replaces malloc here. Its memory is not read, and is in unexplained."
    elif ledger.tracked_malloc is not None:
        used = ledger["malloc, in use"].committed + ledger["direct buffers"].committed
        yield (
            f"Of {human_size(used)} from malloc, direct buffers included, NMT accounts for "
            f"{human_size(ledger.tracked_malloc)}. The rest is native libraries' and malloc's own."
        )


def render(ledger: Ledger, call: Call | None, out: Printer) -> None:
    live = ledger.total.resident is not None
    rows = [
        [
            row.owner,
            *(human_size(n) for n in (row.reserved, row.committed, row.resident) if n is not None),
        ]
        for row in (*ledger, ledger.total)
    ]
    out.table(["Owner", ">Reserved", ">Committed", *[">Resident"] * live], rows)
    for note in notes(ledger):
        out.line(note)


register(
    Command(
        "memory", "Every mapping of the process, by owner", lambda call: call.vm.memory(), render
    )
)
