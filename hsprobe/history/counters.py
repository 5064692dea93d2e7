"""The VM's PerfData counters, and what jstat makes of them."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._dataclasses import dataclass
from hsprobe.records import Problem, Result

# By their columns in `jstat -gcutil`.
SPACES = {
    "S0": "sun.gc.generation.0.space.1",
    "S1": "sun.gc.generation.0.space.2",
    "E": "sun.gc.generation.0.space.0",
    "O": "sun.gc.generation.1.space.0",
    "M": "sun.gc.metaspace",
    "CCS": "sun.gc.compressedclassspace",
}
COLLECTORS = {"YGC": "sun.gc.collector.0", "FGC": "sun.gc.collector.1", "CGC": "sun.gc.collector.2"}


@dataclass(frozen=True)
class Counter:
    name: str
    value: int | str
    units: str  # "bytes", "ticks", "events", "hertz", "string" or "none"
    variability: str  # "constant", "monotonic" or "variable"


@dataclass(frozen=True)
class Space:
    column: str  # in `jstat -gcutil`
    used: int
    capacity: int  # committed
    percent: float | None  # None while it has no capacity


@dataclass(frozen=True)
class Collector:
    column: str  # in `jstat -gcutil`
    name: str
    invocations: int
    seconds: float  # of its finished pauses
    last_start: float  # in seconds of uptime; later than `last_end` during a pause
    last_end: float


@dataclass(frozen=True)
class Summary:
    spaces: tuple[Space, ...]
    collectors: tuple[Collector, ...]
    gc_seconds: float
    last_gc_cause: str | None
    gc_cause: str | None  # of the collection in progress
    safepoints: int | None
    safepoint_seconds: float | None
    safepoint_sync_seconds: float | None  # the part spent waiting for threads to stop


@dataclass(frozen=True)
class Counters(Result):
    """Iterates over `Counter` records; `counters["java.threads.live"]` is a value."""

    counters: tuple[Counter, ...]
    summary: Summary

    def __iter__(self) -> Iterator[Counter]:
        return iter(self.counters)

    def __contains__(self, name: str) -> bool:
        return any(counter.name == name for counter in self.counters)

    def __getitem__(self, name: str) -> int | str:
        return {counter.name: counter.value for counter in self.counters}[name]


def counter_from_parts(
    name: str, units: str, variability: str, text: str | None, number: int
) -> Counter:
    return Counter(name, number if text is None else text, units, variability)


def summarize(counters: tuple[Counter, ...]) -> Summary:
    numbers = {each.name: each.value for each in counters if isinstance(each.value, int)}
    texts = {each.name: each.value for each in counters if isinstance(each.value, str)}
    frequency = numbers.get("sun.os.hrt.frequency")

    def seconds(name: str) -> float | None:
        return numbers[name] / frequency if frequency and name in numbers else None

    def cause(name: str) -> str | None:
        return None if texts.get(name) == "No GC" else texts.get(name)

    spaces = []
    for column, prefix in SPACES.items():
        used, capacity = numbers.get(f"{prefix}.used"), numbers.get(f"{prefix}.capacity")
        if used is not None and capacity is not None:
            spaces.append(
                Space(column, used, capacity, 100 * used / capacity if capacity else None)
            )
    collectors = tuple(
        Collector(
            column,
            texts.get(f"{prefix}.name", ""),
            numbers[f"{prefix}.invocations"],
            *(seconds(f"{prefix}.{it}") or 0.0 for it in ("time", "lastEntryTime", "lastExitTime")),
        )
        for column, prefix in COLLECTORS.items()
        if f"{prefix}.invocations" in numbers
    )
    return Summary(
        tuple(spaces),
        collectors,
        sum(each.seconds for each in collectors),
        cause("sun.gc.lastCause"),
        cause("sun.gc.cause"),
        numbers.get("sun.rt.safepoints"),
        seconds("sun.rt.safepointTime"),
        seconds("sun.rt.safepointSyncTime"),
    )


def summarized(counters: tuple[Counter, ...], problems: tuple[Problem, ...]) -> Counters:
    by_name = tuple(sorted(counters, key=lambda counter: counter.name))
    return Counters(problems, by_name, summarize(counters))
