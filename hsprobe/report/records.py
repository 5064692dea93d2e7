"""What `vm.report()` gives."""

from __future__ import annotations

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING, Union
from hsprobe.records import Address, Result

if TYPE_CHECKING:
    from hsprobe.checks import Report
    from hsprobe.crash.records import Crash
    from hsprobe.heap.records import Histogram, Regions
    from hsprobe.memory import MemoryUsage
    from hsprobe.refs.records import Consumer, Discovered, Pending, Queue
    from hsprobe.report.exhaustion.records import Usage
    from hsprobe.runtime import Basics
    from hsprobe.stacks.termination import Termination
    from hsprobe.waits.records import WaitGraph

EVIDENCE_LINES = 3  # of one sort, in a conclusion


class Rank:
    """How much a conclusion weighs. The lowest comes first."""

    ENDED = 10  # what ended the process
    CORRUPT = 20  # the VM's own structures disagree
    STOPPED = 30  # threads that can never go on: a cycle, or an owner that has ended
    EXHAUSTED = 40  # a resource is at its limit, or a request for it has failed
    HELD_UP = 50  # one thread, or a pool with nothing free, holds up the rest
    NEARLY_EXHAUSTED = 60
    SYMPTOM = 70  # contention or a backlog, which something above may have caused
    SUSPECT = 80  # much of a resource is in one place, and nothing has failed yet


@dataclass(frozen=True)
class Conclusion:
    summary: str
    evidence: tuple[str, ...]
    command: str  # that shows more than the report does; empty if none would
    kind: str = ""  # for programs, such as "deadlock" or "metaspace"
    rank: int = Rank.SUSPECT
    explains: tuple[str, ...] = ()  # kinds that it causes, and so comes before whatever their rank
    is_inferred: bool = False  # the summary is a judgement, which the evidence does not prove
    remedy: str | None = None


@dataclass(frozen=True)
class RuledOut:
    """A cause that was looked for and not found."""

    kind: str
    reason: str  # such as "no deadlock among 31 threads"


Verdict = Union[Conclusion, RuledOut]


@dataclass(frozen=True)
class Stop:
    kind: str  # "signal", "assertion", "OutOfMemoryError", "outside dump", "running" or "unknown"
    cause: str
    java: str
    pid: int
    program: str | None  # the main class or jar, without its arguments
    out_of_memory_errors: int | None  # thrown by the VM in its life so far
    termination: Termination | None = None
    basics: Basics | None = None


@dataclass(frozen=True)
class Stack:
    thread: str | None
    is_crashed: bool
    frames: tuple[str, ...]
    os_id: int | None = None
    is_java_thread: bool = True


@dataclass(frozen=True)
class AwaitedLock:
    heading: str
    details: tuple[str, ...]
    waiters: int
    is_held: bool  # its waiters want it, and a thread has it
    holder_has_ended: bool


@dataclass(frozen=True)
class ThreadFacts:
    count: int
    compiling: dict[str, str]  # by compiler thread
    deadlocks: tuple[tuple[str, ...], ...]
    blocked_consumers: tuple[Consumer, ...]
    locks: tuple[AwaitedLock, ...] = ()  # most waiters first
    collection: str | None = None  # that the VM was in


@dataclass(frozen=True)
class GcState:
    regions: Regions
    max_heap: int | None
    used: int


@dataclass(frozen=True)
class References:
    pending: Pending
    queues: tuple[Queue, ...]  # those that are not empty


@dataclass(frozen=True)
class RecentEvent:
    time: str
    nanos: int
    type: str
    thread: str | None


@dataclass(frozen=True)
class Strings:
    """Only when asked for, since these may be secret."""

    command: str | None
    arguments: tuple[str, ...]
    properties: dict[str, str]


@dataclass(frozen=True)
class LeakSuspect:
    description: str
    retained: int
    share: float  # of the reachable bytes
    address: Address | None


@dataclass(frozen=True)
class Sections:
    """One that is None has its reason in `absent`."""

    stop: Stop | None
    stack: Stack | None
    threads: ThreadFacts | None
    gc: GcState | None
    memory: MemoryUsage | None
    classes: Histogram | None
    references: References | None
    discovered: Discovered | None
    events: tuple[RecentEvent, ...] | None
    check: Report | None
    strings: Strings | None
    absent: dict[str, str]


@dataclass(frozen=True)
class Triage(Sections, Result):
    conclusions: tuple[Conclusion, ...]  # the weightiest first
    leaks: tuple[LeakSuspect, ...] | None = None  # None has its reason in `absent`
    ruled_out: tuple[RuledOut, ...] = ()
    resources: tuple[Usage, ...] | None = None
    waits: WaitGraph | None = None
    crash: Crash | None = None
    signature: str | None = None  # of the crash
