"""The VM's own event logs, merged into one timeline."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from hsprobe._dataclasses import dataclass, replace
from hsprobe._typing import NamedTuple
from hsprobe.errors import InputError
from hsprobe.history.clock import Clock
from hsprobe.records import Address, Problem, Result

# The same in every release. JDK 8's logs have no handles, and JDK 25 calls its log of GCs "heap".
HANDLES = {
    "Classes loaded": "load",
    "Classes redefined": "redef",
    "Classes unloaded": "unload",
    "Compilation events": "jit",
    "Deoptimization events": "deopt",
    "Dll operation events": "dll",
    "Events": "events",
    "GC Heap History": "gc",
    "GC Heap Usage History": "gc",
    "Internal exceptions": "exc",
    "VM Operations": "vmops",
}
# JDK 11 cuts a thread's start and the VM's to milliseconds.
ROUNDING = 0.002
LONGEST_TIMER = 5.0  # seconds: the period of the VM's slowest

THREAD_EXIT = re.compile(r"Thread exited: (0x[0-9a-f]+)")
EXCEPTION = re.compile(r"Exception <a '([^'\s]+)'")
THROWN = re.compile(r"\sthrown (?:at )?(\[[\w/.+-]+\.[ch]pp, line \d+\])\Z")
# The entries of the log of exceptions that hold addresses and nothing else.
IMPLICIT = re.compile(r"Implicit [a-z ]+ at 0x[0-9a-f]+ to 0x[0-9a-f]+")


class RawEvent(NamedTuple):
    time: float
    thread: Address | None
    message: str


class RawLog(NamedTuple):
    name: str
    handle: str | None
    capacity: int
    is_full: bool
    events: tuple[RawEvent, ...]


class RawThread(NamedTuple):
    address: Address
    name: str
    started_nanos: int | None


@dataclass(frozen=True)
class Event:
    log: str  # as an hs_err file heads it, such as "Internal exceptions"
    handle: str  # the log's short name, such as "exc"
    time: float  # seconds since the VM started
    wall_time: str | None  # ISO 8601 in UTC
    thread: Address | None
    thread_name: str | None  # None if the thread has ended
    thread_name_is_inferred: bool  # another thread may have had that address at the time
    message: str  # the VM's own words, which may be several lines

    @property
    def exception_class(self) -> str | None:
        """What was thrown, if this is an internal exception."""
        found = EXCEPTION.match(self.message) if self.handle == "exc" else None
        return found[1].replace("/", ".") if found else None

    @property
    def redacted(self) -> str:
        """The message without an exception's own, which may hold the program's data."""
        if self.handle != "exc" or IMPLICIT.fullmatch(self.message):
            return self.message
        place = THROWN.search(self.message)
        return f"Exception {self.exception_class or '?'}" + (f" thrown {place[1]}" if place else "")


@dataclass(frozen=True)
class Log:
    name: str
    handle: str
    capacity: int
    count: int
    complete_since: float  # uptime; 0 unless the log is full, and so may have lost older events


@dataclass(frozen=True)
class Events(Result):
    """Iterates over `Event` records, the oldest first."""

    events: tuple[Event, ...]
    logs: tuple[Log, ...]
    clock: Clock

    def __iter__(self) -> Iterator[Event]:
        return iter(self.events)


class ThreadNames:
    """An event holds a Thread's address, which malloc gives to a new thread once that one ends."""

    def __init__(self, logs: Sequence[RawLog], threads: Sequence[RawThread]) -> None:
        self._threads = {thread.address: thread for thread in threads}
        self._exited: dict[int, float] = {}
        self._exits_known_since = float("inf")
        for log in logs:
            if log.name == "Events":
                self._exits_known_since = complete_since(log)
                for event in log.events:
                    found = THREAD_EXIT.match(event.message)
                    if found:
                        self._exited[int(found[1], 16)] = event.time

    def at(self, event: RawEvent) -> tuple[str | None, bool]:
        """The name of the event's thread, and whether that is only likely."""
        thread = self._threads.get(event.thread) if event.thread else None
        if thread is None or event.time <= self._exited.get(thread.address, -1):
            return None, False
        age = None if thread.started_nanos is None else event.time - thread.started_nanos / 1e9
        if age is not None and abs(age) > ROUNDING:
            return thread.name if age > 0 else None, False
        return thread.name, event.time < self._exits_known_since


def complete_since(log: RawLog) -> float:
    return log.events[0].time if log.is_full and log.events else 0.0


def merged(
    logs: tuple[RawLog, ...],
    clock: Clock,
    threads: tuple[RawThread, ...],
    problems: tuple[Problem, ...],
) -> Events:
    names = ThreadNames(logs, threads)
    events: list[Event] = []
    listed = []
    for log in logs:
        handle = HANDLES.get(log.name) or log.handle or log.name
        listed.append(Log(log.name, handle, log.capacity, len(log.events), complete_since(log)))
        for each in log.events:
            when = each.time, clock.wall_time(each.time)
            message = each.message.rstrip()
            events.append(Event(log.name, handle, *when, each.thread, *names.at(each), message))
    events.sort(key=lambda event: event.time)
    listed.sort(key=lambda log: log.handle)
    return Events(problems, tuple(events), tuple(listed), clock)


def logs_named(logs: Sequence[Log], name: str) -> list[Log]:
    """By handle, or else by a part of the name."""
    word = name.lower()
    found = [log for log in logs if word in (log.handle.lower(), log.name.lower())]
    found = found or [log for log in logs if word in log.name.lower()]
    if not found:
        known = ", ".join(f"{log.handle} ({log.name})" for log in logs)
        raise InputError(f"this JVM has no event log `{name}`. It has {known}")
    return found


def is_of_thread(event: Event, thread: str) -> bool:
    if re.fullmatch(r"0x[0-9a-fA-F]+", thread):
        return event.thread == int(thread, 16)
    return event.thread_name is not None and thread.lower() in event.thread_name.lower()


def select(
    result: Events, logs: Sequence[str], threads: Sequence[str], last: float | None
) -> Events:
    chosen = {log for name in logs for log in logs_named(result.logs, name)} or set(result.logs)
    names = {log.name for log in chosen}
    for thread in threads:
        if not any(is_of_thread(event, thread) for event in result):
            known = ", ".join(sorted({it.thread_name for it in result if it.thread_name})) or "none"
            raise InputError(f"no event is of the thread `{thread}`. Those with events: {known}")
    # An uptime from a timer lies ahead of the stop, and must not cost events that are in the span.
    ahead = LONGEST_TIMER * (result.clock.uptime_source == "timer")
    end = max([(result.clock.uptime or 0.0) - ahead, *(event.time for event in result.events[-1:])])
    events = tuple(
        event
        for event in result
        if event.log in names
        and (not threads or any(is_of_thread(event, thread) for thread in threads))
        and (last is None or event.time >= end - last)
    )
    return replace(result, events=events, logs=tuple(it for it in result.logs if it in chosen))
