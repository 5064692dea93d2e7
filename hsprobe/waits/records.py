"""What `vm.waits()` gives."""

from __future__ import annotations

from hsprobe._dataclasses import dataclass
from hsprobe.records import Address, Result


@dataclass(frozen=True)
class WaitNode:
    """Threads, or what they wait for. Threads that wait for one thing at one line, and that nobody
    waits for, are one node."""

    id: int  # its index in the graph's nodes
    # "thread", or else "monitor", "lock", "read-write lock", "class initialization", "mutex",
    # "semaphore", "latch", "future", "condition", "queue", "resource pool", "thread pool",
    # "safepoint", "JNI critical region" and the like
    kind: str
    label: str  # short: a thread's name, or a class without its package
    detail: str | None = None  # what the threads do and where, or the state of what they wait for
    address: Address | None = None
    threads: int = 0  # how many it stands for
    names: tuple[str, ...] = ()  # of the first few
    has_ended: bool = False
    is_cause: bool = False  # of one of the hangs


@dataclass(frozen=True)
class WaitEdge:
    """`source` cannot go on before `target` does. It reads as: source, label, target."""

    source: int
    target: int
    kind: str  # "waits", "joins", "owner", "reader", "queue", "runner", "worker" or "user"
    label: str  # "waits for", "is held by", …
    is_inferred: bool = False
    is_in_cycle: bool = False


@dataclass(frozen=True)
class Hang:
    """A reason why threads do not go on."""

    kind: str  # docs/hangs.md lists them
    summary: str
    evidence: tuple[str, ...]
    threads: int  # that are held up
    nodes: tuple[int, ...]  # the cause, in the graph
    is_inferred: bool = False
    remedy: str | None = None
    thread: str | None = None  # whose stack shows most, as `bt` takes it


@dataclass(frozen=True)
class Place:
    """Where some of a pool's workers wait."""

    method: str
    threads: int


@dataclass(frozen=True)
class Pool:
    name: str  # what its threads' names have in common
    class_name: str | None  # None if only their names and their outermost frames make them a pool
    address: Address | None
    workers: int
    limit: int | None  # how many it will start; None if that is not known or has no bound
    idle: int  # they wait for a task
    running: int  # in a task, and computing or about to wake
    waiting: int  # in a task
    queued: int | None  # tasks that are due and have no worker
    places: tuple[Place, ...]  # most threads first
    is_exhausted: bool = False
    executors: int = 1  # that it sums up: event loops of one group, or idle pools of one name


@dataclass(frozen=True)
class StackGroup:
    """Threads in one state, at the same lines."""

    count: int
    names: tuple[str, ...]  # of the first few
    state: str | None
    activity: str  # "idle", "running", "waiting for a lock", …
    frames: tuple[str, ...]  # the few that say most
    is_virtual: bool = False


@dataclass(frozen=True)
class WaitGraph(Result):
    hangs: tuple[Hang, ...]  # the weightiest first
    nodes: tuple[WaitNode, ...]  # idle threads are left out
    edges: tuple[WaitEdge, ...]
    pools: tuple[Pool, ...]
    states: dict[str, int]  # Java threads by Thread.State
    groups: tuple[StackGroup, ...]  # the largest few
