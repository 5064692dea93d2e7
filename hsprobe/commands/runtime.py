"""`info`, `flags` and `props`."""

from __future__ import annotations

from hsprobe._dataclasses import replace
from hsprobe.commands import Argument, Call, Command, register
from hsprobe.commands.printer import Printer, human_size
from hsprobe.errors import InputError
from hsprobe.runtime import Flags, FlagValue, Info, Properties


def render_info(info: Info, call: Call, out: Printer) -> None:
    encodings = {
        "compressed oops": info.compressed_oops,
        "compressed class pointers": info.compressed_class_pointers,
        "compact headers": info.compact_headers,
    }
    out.pairs(
        [
            ("Target", f"{info.kind}, pid {info.pid}"),
            ("Cut short by", human_size(info.missing_bytes) if info.missing_bytes else None),
            ("State", info.ending if info.ended_by == "outside" else info.stop(info)[1]),
            ("Cause", info.ending if info.ended_by == "itself" else None),
            *(info.basics.pairs() if info.basics else ()),
            ("Java", f"{info.release} (VM {info.version})"),
            ("VM", info.description),
            ("libjvm", info.libjvm),
            ("Build id", info.build_id or "none"),
            ("Command", info.command),
            ("Arguments", " ".join(info.arguments) or None),
            ("Collector", info.collector),
            ("Objects", ", ".join(name for name, on in encodings.items() if on) or "uncompressed"),
            ("Java threads", info.java_threads),
            ("Layouts", f"VMStructs; {info.layout_source}"),
        ]
    )
    for each in info.layouts:
        used = f"{each.source}{', adapted' * each.adapted}"
        out.line(f"  {each.topic}: ", used if each.source else f"refused ({each.refusal})")


def run_flags(call: Call) -> Flags:
    result = call.vm.flags()
    parts = [part.lower() for part in call.options.names]
    if parts:
        chosen = [flag for flag in result if any(part in flag.name.lower() for part in parts)]
        if not chosen and not result.problems:
            raise InputError(f"no flag's name contains {' or '.join(call.options.names)}")
    else:
        chosen = [flag for flag in result if call.options.all or flag.origin != "default"]
    return replace(result, flags=tuple(sorted(chosen, key=lambda flag: flag.name)))


def flag_text(value: FlagValue) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def render_flags(result: Flags, call: Call, out: Printer) -> None:
    rows = [(flag.name, flag.type, flag.origin, flag_text(flag.value)) for flag in result]
    out.table(["Flag", "Type", "Origin", "Value"], rows)


def render_properties(result: Properties, call: Call, out: Printer) -> None:
    for name, value in result.properties.items():
        out.line(f"{name}={value}")


register(
    Command(
        "info",
        "The VM, its collector, why it stopped and where its layouts come from",
        lambda call: call.vm.info(),
        render_info,
    )
)
register(
    Command(
        "flags",
        "The -XX flags that are not at their defaults",
        run_flags,
        render_flags,
        (
            Argument(
                "names", nargs="*", metavar="NAME", help="show flags whose names contain this"
            ),
            Argument("--all", action="store_true", help="show every flag"),
        ),
    )
)
register(
    Command("props", "The system properties", lambda call: call.vm.properties(), render_properties)
)
