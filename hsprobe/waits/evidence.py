"""What the wait graph reads from the target, beyond a thread dump."""

from __future__ import annotations

import re
from array import array
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from hsprobe import _core
from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING, Any, NamedTuple
from hsprobe.classes import Classes
from hsprobe.errors import Error
from hsprobe.heap import Heap
from hsprobe.heap.objects import JavaObject
from hsprobe.records import Address, Location, Problem, Result

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.stacks.records import Frame

SYSTEM_LIBRARIES = ("libc.so", "libc-", "libpthread", "ld-musl", "libstdc++", "libgcc")


@dataclass(frozen=True)
class NativeWait:
    """See native/threads/native_waits.h."""

    os_id: int
    address: Address | None
    name: str | None
    is_blocked: bool
    is_short: bool
    deadline: int | None
    kind: str | None
    lock: Location | None
    owner: int
    critical_regions: int | None
    frames: tuple[Location, ...]

    @property
    def place(self) -> Location | None:
        """Its innermost frame outside the C library."""
        known = (each for each in self.frames if each.module)
        return next((f for f in known if not str(f.module).startswith(SYSTEM_LIBRARIES)), None)

    def is_in(self, *functions: str) -> bool:
        """Whether a native frame's name has one of these in it."""
        return any(part in (each.function or "") for each in self.frames for part in functions)


@dataclass(frozen=True)
class NativeWaits(Result):
    threads: tuple[NativeWait, ...]
    has_all_ids: bool
    has_virtual_threads: bool
    critical_threads: int | None


class Start(NamedTuple):
    """Where a search for references begins. See native/threads/reach.h."""

    java_thread: int = 0
    continuation: int = 0
    object: int = 0


class Reached(NamedTuple):
    start: int
    target: int
    distance: int


@dataclass(frozen=True)
class Reach(Result):
    found: tuple[Reached, ...]


@dataclass(frozen=True)
class FrameObjects(Result):
    objects: tuple[Address, ...]


def field(owner: JavaObject | None, *path: str) -> Any:
    """The value at the end of some fields, or None where one is null or this version lacks it.
    "a|b" is the first of those that exists."""
    value: Any = owner
    for names in path:
        holder, value = value, None
        for name in names.split("|") if isinstance(holder, JavaObject) else ():
            try:
                value = holder[name]
                break
            except KeyError:
                continue
    return value


def number(owner: JavaObject | None, *path: str) -> int | None:
    """The same for an integer, which may be in an AtomicInteger or the like."""
    value = field(owner, *path)
    value = field(value, "value") if isinstance(value, JavaObject) else value
    return value if isinstance(value, int) else None


def elements(collection: JavaObject | None, limit: int) -> list[JavaObject]:
    """The first of an array or a collection of the JDK's, or of a map's values, without nulls."""
    if not isinstance(collection, JavaObject):
        return []
    heap = collection._heap
    words = _core.heap_entries(heap.reader.session, collection.address_, 0, limit).values
    return [JavaObject(heap, word) for word in words if word > 0]


def length(collection: JavaObject | None) -> int | None:
    """None for a class that is not known."""
    try:
        return len(collection) if isinstance(collection, JavaObject) else None
    except TypeError:
        return None


class Evidence:
    """Reads the target. What cannot be read becomes a problem, and the graph goes without it."""

    def __init__(self, context: Context) -> None:
        self._session = context.session
        self._heap = Heap(context)
        self._classes = Classes(context)
        self.problems: list[Problem] = []

    @contextmanager
    def part(self, what: str) -> Iterator[None]:
        try:
            yield
        except Error as cause:
            self.problems.append(Problem(what, str(cause)))

    def object(self, address: int) -> JavaObject:
        return JavaObject(self._heap, address)

    def native_waits(self) -> NativeWaits:
        with self.part("what threads wait for in native code"):
            found = _core.waits_native(self._session)
            self.problems += found.problems
            return found
        return NativeWaits((), (), False, False, None)

    def locals_of(self, thread: Start, frame: Frame) -> list[JavaObject | None]:
        """By slot, so `this` comes first. Compiled code drops those that it needs no more."""
        found = _core.waits_frame_objects(
            self._session, thread.java_thread, thread.continuation, frame.method.address
        )
        self.problems += found.problems
        return [self.object(each) if each else None for each in found.objects]

    def receiver(self, thread: Start, frame: Frame) -> JavaObject | None:
        return next(iter(self.locals_of(thread, frame)), None)

    def in_use(self, thread: Start) -> list[JavaObject]:
        """What its innermost frames and its registers hold. Some of it may be stale."""
        found = _core.waits_frame_objects(self._session, thread.java_thread, thread.continuation, 0)
        return [self.object(each) for each in dict.fromkeys(found.objects)]

    def calls(self, frame: Frame, name: str) -> bool:
        """Whether the frame's method has a call of a method whose name begins so."""
        called = re.compile(rf"Method (\S*\.)?{name}\w*:")
        return any(
            called.search(each.constant or "")
            for method in self._classes.bytecode(frame.method.address)
            for each in method.instructions
        )

    def reach(
        self,
        starts: Sequence[Start],
        targets: Collection[int],
        *,
        depth: int,
        most_objects: int,
        barriers: Collection[int] = (),
        with_statics: bool = False,
    ) -> tuple[Reached, ...]:
        """The targets that lie at most `depth` references from each start."""
        if starts and targets:
            words = ([word for start in starts for word in start], targets, barriers)
            origins, ends, stops = (array("Q", each).tobytes() for each in words)
            with self.part("what some threads refer to"):
                found = _core.waits_reach(
                    self._session,
                    origins,
                    ends,
                    stops,
                    depth,
                    most_objects,
                    with_statics,
                )
                self.problems += found.problems
                return found.found
        return ()
