"""`jfr …`."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from hsprobe.commands import Argument, Call, Command, register
from hsprobe.commands.printer import Printer, Styled, human_size
from hsprobe.jfr.times import duration_text, span_text, time_text

if TYPE_CHECKING:
    from hsprobe.jfr.records import Buffer, Buffers, Recording


def render_recording(recording: Recording, all_settings: bool, out: Printer) -> None:
    state = (recording.state or "unknown").lower()
    out.line(Styled(f'Recording {recording.id} "{recording.name}": {state}', "bold"))
    enabled = sum(s.name.endswith("#enabled") and s.value == "true" for s in recording.settings)
    hint = "" if all_settings else " (--settings lists them)"
    out.pairs(
        [
            ("  Storage", "disk" if recording.to_disk else "memory"),
            ("  Started", recording.start and time_text(recording.start)),
            (
                "  Stops" if state == "running" else "  Stopped",
                recording.stop and time_text(recording.stop),
            ),
            ("  Duration", recording.duration and duration_text(recording.duration)),
            ("  Max age", recording.max_age and duration_text(recording.max_age)),
            ("  Max size", recording.max_size and human_size(recording.max_size)),
            ("  Destination", recording.destination),
            ("  Dump on exit", "yes" if recording.dump_on_exit else None),
            ("  Settings", f"{len(recording.settings)}, which enable {enabled} event types{hint}"),
        ]
    )
    for setting in recording.settings if all_settings else ():
        out.line(f"    {setting.name}={setting.value}")
    out.line()


def buffer_row(buffer: Buffer) -> tuple[object, ...]:
    fill = None if buffer.used_bytes is None else f"{buffer.used_bytes / (buffer.size or 1):.0%}"
    return (
        buffer.address,
        buffer.kind,
        buffer.owner_name or buffer.owner,
        human_size(buffer.size),
        fill,
        buffer.unflushed_bytes,
        buffer.events,
        span_text(buffer.first, buffer.last),
        ",".join(buffer.flags),
    )


def render_buffers(result: Buffers, call: Call, out: Printer) -> None:
    for recording in result.recordings:
        render_recording(recording, call.options.settings, out)
    if result.repository:
        out.line(f"Repository: {result.repository}")
        out.line()
    shown, idle = [], Counter[str]()
    for buffer in result:
        owned = buffer.owner and buffer.holds_events
        if call.options.all or owned or buffer.used_bytes != 0 or buffer.kind == "global":
            shown.append(buffer)
        else:
            idle[buffer.kind] += 1
    headings = [
        "Buffer",
        "Kind",
        "Owner",
        ">Size",
        ">Fill",
        ">Unflushed",
        ">Events",
        "Time",
        "Flags",
    ]
    out.table(headings, map(buffer_row, shown))
    out.line()
    if idle:
        counts = ", ".join(f"{count} {kind}" for kind, count in idle.items())
        out.line(f"Empty and not shown (see --all): {counts}.")
    with_events = [buffer for buffer in result if buffer.holds_events]
    events = sum(buffer.events or 0 for buffer in with_events)
    size = sum(buffer.unflushed_bytes or 0 for buffer in with_events)
    least = "at least " * any(buffer.events is None for buffer in with_events)
    out.line(f"Unflushed: {least}{events} events in {size} bytes.")


register(
    Command(
        "jfr buffers",
        "The recordings, and each JFR buffer with its owner and unflushed events",
        lambda call: call.vm.jfr.buffers(),
        render_buffers,
        (
            Argument("--all", action="store_true", help="also empty buffers that no thread owns"),
            Argument("--settings", action="store_true", help="list each recording's settings"),
        ),
    )
)
