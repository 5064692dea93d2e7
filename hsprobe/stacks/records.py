"""Threads, frames and locks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING, Any
from hsprobe.records import Address, Result

if TYPE_CHECKING:
    from hsprobe.stacks.backtraces import Backtrace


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
        """What a stack trace has in parentheses: "Main.java:12" or "Native Method"."""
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
    missing: tuple[str, ...] = ()  # what could not be read: "name", "state", "locks", …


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
    os_id: int | None = None

    def __str__(self) -> str:
        if self.name is None and self.os_id:
            return f"the thread with nid {self.os_id}"
        return f'"{self.name}"' if self.name else f'"" #{self.id}'


@dataclass(frozen=True)
class AbsentThread:
    """It holds a lock, and is not among the dump's threads. Its id is None if that is unknown."""

    name: str | None
    id: int | None
    has_ended: bool

    def __str__(self) -> str:
        if self.id is None:
            return "a thread that has ended or is not listed"
        state = "has ended" if self.has_ended else "is not listed"
        return f'"{self.name or ""}" #{self.id}, which {state}'


@dataclass(frozen=True)
class WaitPlace:
    """A line that threads wait at: their innermost outside the JDK, if they have one."""

    frame: Frame
    threads: int


@dataclass(frozen=True)
class Lock:
    kind: str  # "monitor", "synchronizer", "class initialization" or "park blocker"
    object: Address
    monitor: Address | None
    class_name: str
    owner: ThreadName | None
    blocked: Sequence[ThreadName]  # they want to take it
    waiting: Sequence[ThreadName]  # in Object.wait(), or parked on what is no synchronizer
    role: str = ""  # "lock", "read-write lock", "semaphore", "condition", …, or else the kind
    state: str | None = None  # "0 free permits"
    readers: tuple[ThreadName, ...] = ()  # they hold the read lock of one that is wanted
    absent_owner: AbsentThread | None = None
    is_owner_unknown: bool = False
    joined: ThreadName | None = None  # the thread whose end is waited for
    owner_place: Frame | None = None  # where the owner or the joined thread is
    places: tuple[WaitPlace, ...] = ()

    @property
    def waiters(self) -> int:
        """How many threads wait for it in either way."""
        return len(self.blocked) + len(self.waiting)


@dataclass(frozen=True)
class DeadlockStep:
    thread: ThreadName
    wants: Lock
    holder: ThreadName | None = None  # the next step's thread
    relation: str = "owner"  # or it is a "reader", ahead in the "queue", or the one to "join"

    def __str__(self) -> str:
        lock = self.wants
        if self.relation == "join":
            return f"{self.thread} waits for {self.holder} to end"
        if lock.kind == "class initialization":
            return (
                f"{self.thread} waits for class {lock.class_name}, which {self.holder} initializes"
            )
        why = {
            "owner": f"which {self.holder} holds",
            "reader": f"whose read lock {self.holder} holds",
            "queue": f"behind the writer {self.holder}",
        }[self.relation]
        return f"{self.thread} waits for the {lock.class_name} at {lock.object:#x}, {why}"


@dataclass(frozen=True)
class Deadlock:
    steps: tuple[DeadlockStep, ...]


@dataclass(frozen=True)
class Collection:
    """The collector's pause that the VM was in."""

    collector: str
    kind: str  # "full collection", or "collection" if it is another or that is not known
    phase: str | None
    is_moving: bool  # some names, states and locks may be missing for it

    def __str__(self) -> str:
        return f"a {self.kind} of {self.collector}" + (f", {self.phase}" if self.phase else "")


@dataclass(frozen=True)
class Threads(Result):
    vm: str
    threads: Sequence[Thread]
    vm_threads: tuple[VmThread, ...]
    locks: tuple[Lock, ...]  # most waiters first
    deadlocks: tuple[Deadlock, ...]
    searched_heap: bool
    collection: Collection | None = None
    # In a truncated core: the threads whose Java frames, if they have any, cannot be found.
    native_stacks: tuple[Backtrace, ...] = ()

    def __iter__(self) -> Iterator[Thread]:
        return iter(self.threads)


def is_worthwhile(is_worthwhile: bool) -> bool:
    return is_worthwhile
