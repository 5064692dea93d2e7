"""Events as Python values. They are decoded when they are asked for, a chunk at a time."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import accumulate

from hsprobe import _core
from hsprobe._dataclasses import dataclass, replace
from hsprobe._typing import TYPE_CHECKING, Any, Callable, ClassVar, overload
from hsprobe.errors import CorruptError, InputError
from hsprobe.files import scratch_file
from hsprobe.jfr.recovery import recover
from hsprobe.jfr.times import time_text
from hsprobe.records import Problem, Result

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.files import StrPath
    from hsprobe.jfr.repository import Chunk

LARGEST = (1 << 63) - 1


@dataclass(frozen=True)
class Field:
    type: str
    annotations: Mapping[str, str]  # those that give it a unit, such as jdk.jfr.DataAmount


class Struct(dict[str, Any]):
    """An event's fields, or a value within them: a thread, a class, a stack trace.

    A time counts nanoseconds since 1970, and a duration nanoseconds. None is "N/A".
    """

    type_name: ClassVar[str]
    schema: ClassVar[Mapping[str, Field]]


@dataclass(frozen=True)
class Event:
    type: str
    time: str  # when it began, in ISO 8601
    nanos: int  # the same since 1970
    duration: int
    thread: str | None  # for a sample, the thread that was sampled
    fields: Struct

    @staticmethod
    def of(fields: Struct) -> Event:
        """The event that has these fields, with its time and thread taken from them."""
        nanos, duration = fields.get("startTime"), fields.get("duration")
        nanos = nanos if isinstance(nanos, int) else 0
        thread = fields.get("sampledThread") or fields.get("eventThread")
        name = thread_name(thread) if isinstance(thread, Struct) else None
        duration = duration if isinstance(duration, int) else 0
        return Event(fields.type_name, time_text(nanos), nanos, duration, name, fields)


def thread_name(thread: Struct) -> str | None:
    name = thread.get("javaName")
    return thread.get("osName") if name is None else name


@dataclass(frozen=True)
class Filter:
    types: Sequence[str] = ()
    threads: Sequence[str] = ()
    since: int = -LARGEST
    until: int = LARGEST

    def wants_type(self, name: str) -> bool:
        names = name, name.rpartition(".")[2]
        return any(fnmatchcase(each, pattern) for pattern in self.types for each in names)

    def wants_thread(self, thread: Struct) -> bool:
        name, number = thread_name(thread) or "", str(thread.get("javaThreadId") or "")
        return any(p in (name, number) or fnmatchcase(name, p) for p in self.threads)


class Reader:
    """One finished chunk."""

    def __init__(self, data: bytes) -> None:
        self.event_types: dict[int, str] = {}
        self._chunk, self.is_sound = _core.jfr_open_chunk(data, self._make_class)

    def _make_class(
        self, type_id: int, name: str, fields: list[tuple[str, str, dict[str, str]]]
    ) -> type[Struct]:
        schema = {field: Field(kind, annotations) for field, kind, annotations in fields}
        if "startTime" in schema:
            self.event_types[type_id] = name
        return type("Struct", (Struct,), {"type_name": name, "schema": schema})

    def select(self, wanted: Filter, count: int) -> Sequence[int]:
        """The offsets of the last events that match."""
        types = threads = None
        if wanted.types:
            types = [key for key, name in self.event_types.items() if wanted.wants_type(name)]
        if wanted.threads:
            known = _core.jfr_read_constants(self._chunk, "java.lang.Thread").items()
            threads = [
                key for key, each in known if isinstance(each, Struct) and wanted.wants_thread(each)
            ]
        found = _core.jfr_select(self._chunk, types, threads, wanted.since, wanted.until, count)
        return memoryview(found).cast("Q")

    def event(self, offset: int) -> Event:
        return Event.of(_core.jfr_read_event(self._chunk, offset))


class EventSequence(Sequence[Event]):
    """Keeps only the chunk in use in memory, besides the last one, which has no file."""

    def __init__(self, parts: Sequence[tuple[Callable[[], Reader], Sequence[int]]]) -> None:
        self._parts = parts
        self._starts = [0, *accumulate(len(offsets) for _, offsets in parts)]
        self._in_use: tuple[int, Reader] | None = None

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, index: int) -> Event: ...
    @overload
    def __getitem__(self, index: slice) -> list[Event]: ...
    def __getitem__(self, index: int | slice) -> Event | list[Event]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        index = range(len(self))[index]
        part = bisect_right(self._starts, index) - 1
        open_reader, offsets = self._parts[part]
        if not self._in_use or self._in_use[0] != part:
            self._in_use = part, open_reader()
        return self._in_use[1].event(offsets[index - self._starts[part]])

    def __repr__(self) -> str:
        return f"<{len(self)} events>"


@dataclass(frozen=True)
class Events(Result):
    events: Sequence[Event]  # oldest first, by the time at which they ended

    def __iter__(self) -> Iterator[Event]:
        return iter(self.events)


def read_events(
    context: Context,
    wanted: Filter,
    count: int,
    last: int | None,
    repository: Sequence[StrPath],
    salvage: bool,
) -> Events:
    with scratch_file() as file:
        found = context.briefly(lambda: recover(context, file, repository, salvage))
        file.seek(0)
        tail = Reader(file.read())
    if wanted.types and not any(map(wanted.wants_type, tail.event_types.values())):
        raise InputError(
            f"this JVM has no event type {' or '.join(wanted.types)}. Give a name such as "
            "jdk.GarbageCollection or GarbageCollection, or a pattern such as 'jdk.GC*'"
        )
    problems = list(found.problems)
    parts: list[tuple[Callable[[], Reader], Sequence[int]]] = []
    reached_since = False
    for chunk in [None, *reversed(found.chunks.finished)]:
        if not count:
            break
        if chunk and chunk.is_all_before(wanted.since):
            reached_since = True
            continue  # an older and longer chunk can have drifted further

        def open_reader(chunk: Chunk | None = chunk) -> Reader:
            return Reader(chunk.read()) if chunk else tail

        try:
            reader = open_reader()
        except (InputError, CorruptError) as error:
            problems.append(Problem(f"the chunk in {chunk and chunk.path}", str(error)))
            continue
        if not reader.is_sound:
            problems.append(
                Problem(f"some events in {chunk and chunk.path}", "the chunk is damaged")
            )
        if last is not None and (newest := reader.select(Filter(), 1)):
            event = reader.event(newest[0])
            wanted = replace(wanted, since=max(wanted.since, event.nanos + event.duration - last))
            last = None
        parts.insert(0, (open_reader, reader.select(wanted, count)))
        count -= len(parts[0][1])
    if count and not reached_since:
        problems += found.chunks.lost_history
    return Events(tuple(problems), EventSequence(parts))
