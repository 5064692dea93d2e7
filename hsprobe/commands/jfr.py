"""`jfr …`."""

from __future__ import annotations

import re
from argparse import ArgumentTypeError
from collections import Counter
from datetime import datetime

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import FORCE, Argument, Call, Command, positive, register
from hsprobe.commands.durations import duration
from hsprobe.commands.printer import Printer, Styled, human_size
from hsprobe.errors import NoTargetError
from hsprobe.jfr import dump_repository
from hsprobe.jfr.times import duration_text, span_text, time_text

if TYPE_CHECKING:
    from hsprobe.jfr.events import Events
    from hsprobe.jfr.records import Buffer, Buffers, Recording
    from hsprobe.jfr.recovery import Dump

DEFAULT_COUNT = 20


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


def run_dump(call: Call) -> Dump:
    options = call.options
    try:
        jfr = call.vm.jfr
    except NoTargetError as error:
        if options.salvage or not options.repository:
            hint = "--salvage reads its buffers" if options.salvage else "Or give --repository DIR"
            raise NoTargetError(f"{error}. {hint}") from None
        return dump_repository(options.file, options.repository, force=options.force)
    return jfr.dump(
        options.file, repository=options.repository, salvage=options.salvage, force=options.force
    )


def render_dump(dump: Dump, call: Call, out: Printer) -> None:
    out.line(f"Wrote {dump.events} events to {dump.path} ({human_size(dump.size)}).")
    out.line()
    rows = [(s.kind, s.events, span_text(s.first, s.last), s.path or "") for s in dump.sources]
    total = ("total", dump.events, span_text(dump.first, dump.last), "")
    out.table(["Source", ">Events", "Time", "File"], [*rows, total])
    out.line()
    dropped = [
        f"{dump.dropped_bytes} damaged bytes" * bool(dump.dropped_bytes),
        f"{dump.dropped_events} events of unknown types" * bool(dump.dropped_events),
    ]
    out.pairs(
        [
            ("Event types from the heap", dump.types_added or None),
            ("Stopped inside", dump.interrupted and f"a {dump.interrupted}"),
            ("Copies left out", dump.duplicates or None),
            ("Unresolved", ", ".join(f"{u.count} {u.type}" for u in dump.unresolved) or None),
            ("Dropped", ", ".join(filter(None, dropped)) or "nothing"),
        ]
    )
    if all(source.kind != "buffers" for source in dump.sources):
        out.line("Events after the JVM's last flush were in its memory, and only a core has them.")
    for ignored in dump.ignored:
        out.line(f"Ignored {ignored.path}: {ignored.reason}.")


def moment(text: str) -> datetime:
    # Python 3.9 takes neither a Z nor any number of decimals but 3 and 6.
    plain = re.sub(r"\.(\d+)", lambda found: f".{found[1]:0<6.6}", re.sub("Z$", "+00:00", text))
    try:
        return datetime.fromisoformat(plain)
    except ValueError:
        raise ArgumentTypeError(f"`{text}` is not a time such as 2025-03-14T09:26:53Z") from None


def run_events(call: Call) -> Events:
    options = call.options
    unlimited = options.all or options.since or options.last is not None
    return call.vm.jfr.events(
        count=options.count or (None if unlimited else DEFAULT_COUNT),
        types=[name for names in options.type for name in names.split(",")],
        threads=options.thread,
        since=options.since,
        until=options.until,
        last=options.last,
        repository=options.repository,
        salvage=options.salvage,
    )


def render_events(result: Events, call: Call, out: Printer) -> None:
    from hsprobe.commands.jfr_print import EventText

    text = EventText(out, call.options.stack_depth)
    for event in result:
        text.write(event)
    if not result.events:
        out.line("No event matches.")


SOURCES = (
    Argument(
        "--repository",
        metavar="DIR",
        action="append",
        default=[],
        help="look for the JVM's chunks in this folder or file; may be repeated",
    ),
    Argument(
        "--salvage", action="store_true", help="add flushed events that linger in the buffers"
    ),
)

register(
    Command(
        "jfr dump",
        "Write the flight recording, with the events that the JVM had not flushed",
        run_dump,
        render_dump,
        (Argument("file", metavar="FILE", help="the .jfr file to write"), *SOURCES, FORCE),
    )
)
register(
    Command(
        "jfr events",
        "The last JFR events, as `jfr print` lays them out",
        run_events,
        render_events,
        (
            Argument(
                "--count", type=positive, metavar="N", help=f"the last N (default {DEFAULT_COUNT})"
            ),
            Argument("--all", action="store_true", help="all that match"),
            Argument(
                "--type",
                action="append",
                default=[],
                help="a name or a pattern with *; may be repeated",
            ),
            Argument(
                "--thread",
                action="append",
                default=[],
                help="a name, a pattern or a Java id; may be repeated",
            ),
            Argument(
                "--since", type=moment, metavar="TIME", help="all from this time on, in ISO 8601"
            ),
            Argument("--until", type=moment, metavar="TIME", help="only up to this time"),
            Argument(
                "--last", type=duration, metavar="SPAN", help="all of the last 500ms, 10s, 5m…"
            ),
            Argument(
                "--stack-depth",
                type=positive,
                default=5,
                metavar="N",
                help="frames to show (default 5)",
            ),
            *SOURCES,
        ),
    )
)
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
