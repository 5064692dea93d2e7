"""Whether the collector's pauses take the time that the program should have."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING
from hsprobe.history.clock import seconds_text
from hsprobe.report.exhaustion import readings
from hsprobe.report.exhaustion.failures import place_of
from hsprobe.report.exhaustion.records import Finding, Usage
from hsprobe.report.records import Conclusion, Rank

if TYPE_CHECKING:
    from hsprobe.history.events import Events
    from hsprobe.report.section import Reader

KIND = "gc time"
MOST_OF_THE_TIME = 0.5
FEWEST_PAUSES = 5
LEAST_PAUSED = 2.0  # seconds; a burst of pauses that is shorter harms nobody
LATELY = 10.0  # seconds
PAUSING = ("UseSerialGC", "UseParallelGC", "UseConcMarkSweepGC", "UseG1GC")
HEAP_EVENT = re.compile(r"heap (before|after)", re.I)
EXPLICIT = "System.gc()"
REMEDIES = {
    EXPLICIT: "remove the call, or use -XX:+ExplicitGCInvokesConcurrent",
    "Metadata GC Threshold": "raise -XX:MetaspaceSize",
    "G1 Humongous Allocation": "allocate smaller arrays, or raise -XX:G1HeapRegionSize",
}


@dataclass(frozen=True)
class _Pauses:
    count: int
    seconds: float
    span: float
    when: str
    longest: float = 0.0  # where it is known

    @property
    def share(self) -> float:
        return min(self.seconds / self.span, 1.0)

    @property
    def are_too_long(self) -> bool:
        """Even without the longest, in which a debugger or an earlier report may have held it."""
        is_most = self.seconds - self.longest >= MOST_OF_THE_TIME * (self.span - self.longest)
        return self.count >= FEWEST_PAUSES and is_most


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else seconds_text(seconds)


def _logged(events: Events) -> Iterator[tuple[float, float | None]]:
    """Each pause's start and end. The last may have no end yet."""
    start = None
    for event in events:
        found = HEAP_EVENT.search(event.message) if event.handle == "gc" else None
        if found and found[1] == "before":
            start = event.time if start is None else start
        elif found and start is not None:
            yield start, event.time
            start = None
    if start is not None:
        yield start, None


def _lately(events: Events, now: float) -> _Pauses | None:
    pauses = [(start, end or now) for start, end in _logged(events)]
    recent = [each for each in pauses if each[1] >= now - LATELY]
    pauses = recent if len(recent) >= FEWEST_PAUSES else pauses[-FEWEST_PAUSES:]
    span = now - pauses[0][0] if pauses else 0.0
    if span <= 0:
        return None
    lengths = [end - start for start, end in pauses]
    return _Pauses(len(pauses), sum(lengths), span, f"the last {_duration(span)}", max(lengths))


def _in_all(reader: Reader, now: float) -> _Pauses | None:
    counters = readings.counters(reader)
    if not counters or not counters.summary.collectors or now <= 0:
        return None
    count = sum(each.invocations for each in counters.summary.collectors)
    return _Pauses(count, counters.summary.gc_seconds, now, f"the VM's {_duration(now)}")


def _callers(reader: Reader) -> Iterator[str]:
    for thread in reader.optional("the threads", lambda: readings.threads(reader)) or ():
        if thread.frames and str(thread.frames[0].method) == "java.lang.Runtime.gc":
            yield f'thread "{thread.name}" is{place_of(thread.frames)}'


def examine(reader: Reader) -> Finding:
    events = readings.events(reader)
    if events is None:
        return Finding(None)
    now = max([events.clock.uptime or 0.0, *(each.time for each in events.events[-1:])])
    # ZGC and Shenandoah log a whole cycle, during which the program runs.
    is_pausing = any(readings.flag(reader, name) for name in PAUSING)
    lately, in_all = _lately(events, now) if is_pausing else None, _in_all(reader, now)
    shown = lately or in_all
    if shown is None:
        return Finding(None)
    percent = round(100 * shown.share)
    usage = Usage(KIND, "time in GC pauses", "percent", percent, note=f"of {shown.when}")
    # The log holds some ten pauses. If those are short, the counters tell that it was no burst.
    lasts = shown.seconds - shown.longest >= LEAST_PAUSED or (
        in_all and in_all.seconds - shown.longest >= LEAST_PAUSED and in_all.share >= 0.1
    )
    if not (shown.are_too_long and lasts):
        return Finding(usage)
    evidence = [f"{shown.count:,} pauses took {_duration(shown.seconds)} of {shown.when}"]
    if in_all and in_all is not shown:
        evidence.append(
            f"in all, {in_all.count:,} took {_duration(in_all.seconds)} of {in_all.when}"
        )
    counters = readings.counters(reader)
    cause = (counters and (counters.summary.gc_cause or counters.summary.last_gc_cause)) or None
    evidence += list(_callers(reader))[:1]
    summary = f"The collector's pauses take {percent}% of the time"
    return Finding(
        usage,
        Conclusion(
            summary + f", the last one for {cause}" * bool(cause),
            tuple(evidence),
            "events --log gc",
            KIND,
            Rank.NEARLY_EXHAUSTED,
            ("contention", "reference backlog"),
            remedy=REMEDIES.get(cause or ""),
        ),
    )
