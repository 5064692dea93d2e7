"""`counters`."""

from __future__ import annotations

from fnmatch import fnmatchcase

from hsprobe._dataclasses import dataclass
from hsprobe.commands import Argument, Call, Command, register
from hsprobe.commands.printer import Printer, Styled
from hsprobe.errors import InputError
from hsprobe.history.clock import Clock
from hsprobe.history.counters import COLLECTORS, SPACES, Counters, Summary


@dataclass(frozen=True)
class DatedCounters(Counters):
    clock: Clock


def matches(name: str, pattern: str) -> bool:
    name, pattern = name.lower(), pattern.lower()
    return pattern in name or fnmatchcase(name, pattern)


def run_counters(call: Call) -> DatedCounters:
    patterns = call.options.patterns
    with call.vm.paused():
        result, clock = call.vm.history.counters(), call.vm.history.clock()
    chosen = [it for it in result if not patterns or any(matches(it.name, p) for p in patterns)]
    if patterns and not chosen and not result.problems:
        raise InputError(f"no counter's name matches {' or '.join(patterns)}")
    return DatedCounters(result.problems, tuple(chosen), result.summary, clock)


def write_gcutil(summary: Summary, out: Printer) -> None:
    cells: dict[str, object] = dict.fromkeys(SPACES)
    for space in summary.spaces:
        cells[space.column] = None if space.percent is None else f"{space.percent:.2f}"
    cells.update((column + suffix, None) for column in COLLECTORS for suffix in ("", "T"))
    for each in summary.collectors:
        cells.update({each.column: each.invocations, f"{each.column}T": f"{each.seconds:.3f}"})
    cells["GCT"] = f"{summary.gc_seconds:.3f}"
    out.table([f">{column}" for column in cells], [list(cells.values())])


def write_summary(result: DatedCounters, out: Printer) -> None:
    summary, clock = result.summary, result.clock
    share = f", {summary.gc_seconds / clock.uptime:.1%} of the uptime" if clock.uptime else ""
    safepoints = None
    if summary.safepoint_seconds is not None and summary.safepoint_sync_seconds is not None:
        safepoints = (
            f"{summary.safepoints}, taking {summary.safepoint_seconds:.3f} s, of which "
            f"{summary.safepoint_sync_seconds:.3f} s to reach them"
        )
    out.pairs(
        [
            ("Started", clock.wall_time(0)),
            ("Uptime", clock.uptime_text),
            ("GC pauses", f"{summary.gc_seconds:.3f} s{share}"),
            ("Last GC for", summary.last_gc_cause),
            ("In a GC for", summary.gc_cause),
            ("Safepoints", safepoints),
        ]
    )
    out.line()
    write_gcutil(summary, out)


def render_counters(result: DatedCounters, call: Call, out: Printer) -> None:
    if not call.options.summary:
        for each in result:
            value = f'"{each.value}"' if isinstance(each.value, str) else each.value
            out.line(Styled(f"{each.name}=", "dim"), value)
        if call.options.patterns:
            return
        out.line()
    write_summary(result, out)


register(
    Command(
        "counters",
        "The PerfData counters, as `jcmd PerfCounter.print` and `jstat -gcutil` show them",
        run_counters,
        render_counters,
        (
            Argument(
                "patterns",
                nargs="*",
                metavar="PATTERN",
                help="show counters whose names contain this, or match it with * and ?",
            ),
            Argument("--summary", action="store_true", help="only the uptime and the GC's figures"),
        ),
    )
)
