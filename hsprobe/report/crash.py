"""The sections and the conclusion of a report on a process that crashed."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._typing import TYPE_CHECKING
from hsprobe.report.records import Conclusion, Rank, Triage
from hsprobe.report.section import Block, Reader, Section

if TYPE_CHECKING:
    from hsprobe.crash.records import Crash


def _read_crash(reader: Reader) -> Crash | None:
    crash = reader.vm.crash(strings=reader.with_strings)
    return crash and reader.take(crash)


def _read_signature(reader: Reader) -> str | None:
    crash = reader.get(CRASH)
    return crash.signature if crash else None


def _crash(crash: Crash) -> Block:
    """The rest is in the conclusion."""
    return Block([f"{crash.signature} {crash.signature_text}"])


CRASH = Section("crash", "Signature", _read_crash, _crash)
SIGNATURE = Section("signature", "Signature", _read_signature, lambda _: None)


def conclude(found: Triage) -> Iterator[Conclusion]:
    stop, crash = found.stop, found.crash
    if stop and stop.kind == "OutOfMemoryError":  # the resource that ran out has its own
        return
    if crash:
        yield Conclusion(
            crash.summary,
            crash.evidence,
            crash.command,
            "crash",
            Rank.ENDED,
            is_inferred=crash.is_inferred,
            remedy=crash.remedy,
        )
    elif stop and stop.kind in ("signal", "assertion"):  # its thread cannot be read
        what = "A signal" if stop.kind == "signal" else "A failed check of its own"
        yield Conclusion(f"{what} ended the VM", (stop.cause,), "bt", "crash", Rank.ENDED)
