"""Threads, frames and locks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hsprobe.records import Address, Location, Result

NAMES_PER_GROUP = 3


@dataclass(frozen=True)
class Method:
    address: Address
    class_name: str
    name: str
    signature: str
    source_file: str | None
    module: str | None  # "java.base@21.0.2"
    is_native: bool
    is_retired: bool  # its class has been redefined since
    code_size: int

    def __str__(self) -> str:
        return f"{self.class_name}.{self.name}"


@dataclass(frozen=True)
class Frame:
    """A Java method that is active. It prints as in a thread dump."""

    method: Method
    bci: int
    line: int | None
    kind: str  # "interpreted", "compiled" or "inlined"
    tier: int
    is_approximate: bool  # the line and the inlining are those of the next pc that the JIT recorded
    is_deoptimized: bool

    @property
    def place(self) -> str:
        if self.method.is_native:
            return "Native Method"
        if self.method.source_file is None:
            return "Unknown Source"
        return self.method.source_file + ("" if self.line is None else f":{self.line}")

    @property
    def traits(self) -> str:
        """How it runs: "compiled, tier 4"."""
        traits = {
            self.kind: True,
            f"tier {self.tier}": self.tier > 0,
            "deoptimized": self.is_deoptimized,
            "redefined since": self.method.is_retired,
            "approximate": self.is_approximate,
        }
        return ", ".join(trait for trait, applies in traits.items() if applies)

    def __str__(self) -> str:
        module = f"{self.method.module}/" if self.method.module else ""
        return f"{self.method}({module}{self.place})"


def java_frame(*, line: int, **rest: Any) -> Frame:
    return Frame(line=None if line < 0 else line, **rest)


def trace(frames: tuple[Frame, ...]) -> tuple[Frame, ...]:
    return frames


@dataclass(frozen=True)
class CompileTask:
    id: int
    tier: int
    osr_bci: int | None  # if the code is for entering a running loop
    method: Method

    def __str__(self) -> str:
        mark, loop = (" ", "") if self.osr_bci is None else ("%", f" @ {self.osr_bci}")
        name = f"{self.method.class_name}::{self.method.name}"
        return f"{self.id} {mark} {self.tier} {name}{loop} ({self.method.code_size} bytes)"


def compile_task(*, osr_bci: int, **rest: Any) -> CompileTask:
    return CompileTask(osr_bci=None if osr_bci < 0 else osr_bci, **rest)


@dataclass
class LockNote:
    """What a thread does with an object, in a thread dump's words: "locked", "waiting on", …"""

    action: str
    depth: int  # the index of the frame
    object: Address | None  # None if the compiler did away with it
    class_name: str | None


@dataclass
class Thread:
    name: str | None
    id: int | None
    address: Address | None  # the VM's JavaThread, which a virtual thread lacks
    object: Address | None
    os_id: int | None
    priority: int | None
    last_sp: Address | None
    is_virtual: bool
    is_daemon: bool
    is_crashed: bool
    is_compiler: bool
    state: str | None  # as Thread.State
    detail: str | None  # "parking", "sleeping" or "on object monitor"
    activity: str | None
    carrier: int | None  # the id of the thread that this virtual one is mounted on
    carrying: int | None  # the reverse
    pinned: str | None  # why it keeps its carrier while it waits
    frames: tuple[Frame, ...]
    broken: str | None  # why the frames end early
    locks: tuple[LockNote, ...]
    synchronizers: tuple[LockNote, ...]  # of java.util.concurrent, that it owns
    compiling: CompileTask | None


@dataclass(frozen=True)
class VmThread:
    name: str | None
    address: Address
    os_id: int
    is_crashed: bool


@dataclass(frozen=True)
class ThreadName:
    index: int  # in the dump's threads
    id: int | None
    name: str | None

    def __str__(self) -> str:
        return f'"{self.name}"' if self.name else f'"" #{self.id}'


@dataclass(frozen=True)
class Lock:
    kind: str  # "monitor", "synchronizer" or "class initialization"
    object: Address
    monitor: Address | None
    class_name: str
    owner: ThreadName | None
    blocked: Sequence[ThreadName]  # they want to take it
    waiting: Sequence[ThreadName]  # in Object.wait()


@dataclass(frozen=True)
class DeadlockStep:
    thread: ThreadName
    wants: Lock  # which the next step's thread owns


@dataclass(frozen=True)
class Deadlock:
    steps: tuple[DeadlockStep, ...]


@dataclass(frozen=True)
class Threads(Result):
    vm: str
    threads: Sequence[Thread]
    vm_threads: tuple[VmThread, ...]
    locks: tuple[Lock, ...]
    deadlocks: tuple[Deadlock, ...]
    searched_heap: bool

    def __iter__(self) -> Iterator[Thread]:
        return iter(self.threads)


@dataclass(frozen=True)
class Group:
    """Threads in one state, at the same lines."""

    count: int
    names: tuple[str | None, ...]  # of the first few
    ids: tuple[int | None, ...]
    state: str | None
    is_virtual: bool
    pinned: str | None
    frames: tuple[Frame, ...]
    broken: str | None


@dataclass(frozen=True)
class Groups(Result):
    vm: str
    groups: tuple[Group, ...]  # the largest first
    locks: tuple[Lock, ...]
    deadlocks: tuple[Deadlock, ...]


class RawGroup(NamedTuple):
    indices: tuple[int, ...]
    ids: tuple[int | None, ...]


def _group(raw: RawGroup, threads: Sequence[Thread]) -> Group:
    some = [threads[index] for index in raw.indices[:NAMES_PER_GROUP]]
    first, names = some[0], tuple(thread.name for thread in some)
    traits = (first.state, first.is_virtual, first.pinned, first.frames, first.broken)
    return Group(len(raw.ids), names, raw.ids, *traits)


def thread_dump(*, groups: tuple[RawGroup, ...], **parts: Any) -> Threads | Groups:
    if not groups:
        return Threads(**parts)
    ordered = sorted(groups, key=lambda raw: -len(raw.ids))
    folded = tuple(_group(raw, parts["threads"]) for raw in ordered)
    return Groups(parts["problems"], parts["vm"], folded, parts["locks"], parts["deadlocks"])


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
    os_id: int
    address: Address | None
    is_crashed: bool
    frames: tuple[MixedFrame, ...]
    broken: str | None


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
