"""Native and Java frames in one list, and what a pc is."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._dataclasses import dataclass
from hsprobe.records import Address, Location, Result
from hsprobe.stacks.records import Frame, Method


@dataclass(frozen=True)
class Local:
    name: str
    type: str | None
    value: str | None  # None if the VM did not keep it
    object: Address | None
    is_argument: bool


@dataclass
class MixedFrame:
    """Inlined methods share the pc, sp and fp of the frame that they are in."""

    kind: str  # "java", "native", "stub" or "signal"
    pc: Address
    sp: Address
    fp: Address
    is_in_heap: bool  # an older frame of a virtual thread
    java: Frame | None
    native: Location | None
    stub: str | None
    locals: tuple[Local, ...]
    lacks_locals: bool = False  # some could not be read

    def __str__(self) -> str:
        if self.java:
            return f"{self.java.method} ({self.java.place}) [{self.java.traits}]"
        if self.native and self.native.function:
            return f"{self.native} in {self.native.module}"
        if self.kind == "native":
            return str(self.native or "") or "??"
        return f"<{self.stub or 'signal handler called'}>"


@dataclass(frozen=True)
class Backtrace:
    name: str | None
    os_id: int | None  # None for a virtual thread that is not mounted
    address: Address | None
    is_crashed: bool
    frames: tuple[MixedFrame, ...]
    broken: str | None
    is_java_thread: bool = True


@dataclass(frozen=True)
class Backtraces(Result):
    threads: tuple[Backtrace, ...]

    def __iter__(self) -> Iterator[Backtrace]:
        return iter(self.threads)


@dataclass(frozen=True)
class Code(Result):
    """What an address in the code cache, or of a Method, is."""

    address: Address
    kind: str | None  # "compiled method", "interpreter", "stub", "free", "method", or none of them
    name: str | None
    start: Address | None
    size: int
    method: Method | None
    compile_id: int
    tier: int
    inlining: tuple[Frame, ...]  # innermost first


def address_range(start: int, reserved: int) -> range:
    return range(start, start + reserved)


def address_ranges(heaps: tuple[range, ...]) -> tuple[range, ...]:
    return heaps
