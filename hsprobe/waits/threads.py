"""Makes an Actor of each thread, and says what it is doing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from hsprobe._dataclasses import dataclass, field
from hsprobe._typing import TYPE_CHECKING, TypeVar
from hsprobe.waits import evidence
from hsprobe.waits.activity import INPUT, IO, Activity, activity_of
from hsprobe.waits.evidence import Evidence, NativeWait, NativeWaits, Start
from hsprobe.waits.model import LONG_SECONDS, Actor, Resource, ThreadPool, Vertex

if TYPE_CHECKING:
    from hsprobe.history.operation import Operation
    from hsprobe.stacks.records import Thread, ThreadName, Threads

R = TypeVar("R", bound=Resource)

NANOS = 1e9
AT_SAFEPOINT = ("SafepointSynchronize::block", "SafepointMechanism::", "WaitBarrier::wait")


@dataclass
class Graph:
    evidence: Evidence
    dump: Threads
    native: NativeWaits
    # In CLOCK_MONOTONIC: the earliest deadline of a timed wait, which has not come yet.
    now: int | None = None
    wall_clock: float | None = None  # in seconds since 1970
    safepoint: Operation | None = None  # one that the VM began long ago, and has not reached
    listed: list[Actor] = field(default_factory=list)  # in the dump's order
    others: list[Actor] = field(default_factory=list)  # not Java's, or ended
    by_os_id: dict[int, Actor] = field(default_factory=dict)
    by_object: dict[int, Actor] = field(default_factory=dict)
    resources: list[Resource] = field(default_factory=list)
    pools: list[ThreadPool] = field(default_factory=list)

    @property
    def vertices(self) -> Iterator[Vertex]:
        yield from self.listed
        yield from self.others
        yield from self.resources

    def actor(self, name: ThreadName) -> Actor:
        return self.listed[name.index]

    def add(self, resource: R) -> R:
        self.resources.append(resource)
        return resource

    def ended(self, name: str) -> Actor:
        self.others.append(Actor(name, ended=True))
        return self.others[-1]

    def states(self) -> dict[str, int]:
        counts = Counter(each.thread.state or "unknown" for each in self.listed if each.thread)
        return dict(counts.most_common())

    def at_work(self) -> list[Actor]:
        """The threads that show that the application is not at rest. One that sleeps in a loop of
        its own shows nothing."""
        return [
            each
            for each in self.listed
            if each.doing in ("running", "vm")
            or (each.doing == "sleep" and each.goes_on and each.pool)
        ]


def _while_runnable(thread: Thread, native: NativeWait | None, activity: Activity) -> str:
    call = activity.call
    if native is None:
        if thread.is_virtual and thread.carrier is None:
            return "carrier"
        in_call = thread.frames[0].method.is_native and call in IO | INPUT
        return call if call and in_call else "idle" if activity.is_idle else "running"
    if not native.is_blocked and not (native.is_short and call in ("socket write", "file write")):
        return "running"
    if not thread.frames[0].method.is_native or native.is_in(*AT_SAFEPOINT):
        return "vm"
    if activity.is_idle:
        return "idle"
    if native.place and native.place.module == "libjvm.so":  # such as for a VM operation
        return "vm"
    return call if call and call in IO | INPUT else "native"


def _doing(thread: Thread, native: NativeWait | None, activity: Activity) -> str:
    if thread.carrying is not None:
        return "carrying"
    if thread.state is None or (thread.broken and not thread.frames):
        return "unknown"
    if not thread.frames:
        is_starting = native and native.is_in("thread_entry") and not native.is_blocked
        return "running" if is_starting and not thread.is_compiler else "idle"
    if thread.state == "RUNNABLE":
        return _while_runnable(thread, native, activity)
    if thread.state == "BLOCKED":
        return "lock"
    if activity.is_idle:
        return "idle"
    if native and native.is_in(*AT_SAFEPOINT):
        return "vm"
    if native and not native.is_blocked:
        return "running"
    if activity.call:
        return activity.call
    has_object = any(note.action.startswith(("parking", "waiting on")) for note in thread.locks)
    return "condition" if has_object else "sleep" if thread.state == "TIMED_WAITING" else "park"


def _start(thread: Thread, carrier: Thread | None) -> Start:
    if carrier or not thread.is_virtual:
        return Start((carrier or thread).address or 0)
    return Start()


def start_of(graph: Graph, actor: Actor) -> Start:
    """An unmounted thread's continuation is read only when it is needed, as they can be many."""
    thread = actor.thread
    if not any(actor.start) and thread and thread.is_virtual and thread.object:
        continuation = evidence.field(graph.evidence.object(thread.object), "cont")
        actor.start = Start(continuation=continuation.address_ if continuation else 0)
    return actor.start


def _name(thread: Thread) -> str:
    if thread.name is None:
        return f"the thread with nid {thread.os_id}"
    return f'"{thread.name}"' if thread.name else f"virtual thread #{thread.id}"


def add_threads(graph: Graph) -> None:
    natives: dict[int | None, NativeWait] = {
        each.address: each for each in graph.native.threads if each.address
    }
    graph.now = min((each.deadline for each in graph.native.threads if each.deadline), default=None)
    activities: dict[int, Activity] = {}  # equal stacks are one tuple
    carriers: dict[int | None, Actor] = {}
    for thread in graph.dump:
        if id(thread.frames) not in activities:
            activities[id(thread.frames)] = activity_of(thread.frames)
        activity = activities[id(thread.frames)]
        carrier = carriers.get(thread.carrier) if thread.carrier is not None else None
        start = _start(thread, carrier.thread if carrier else None)
        native = carrier.native if carrier else natives.get(thread.address)
        actor = Actor(
            _name(thread), thread, native, start, activity, _doing(thread, native, activity)
        )
        if native and native.deadline and graph.now:
            actor.remaining = (native.deadline - graph.now) / NANOS
        is_brief = actor.doing == "sleep" and (actor.remaining or 0) < LONG_SECONDS
        actor.goes_on = is_brief or actor.doing in ("running", "vm") or not thread.frames
        graph.listed.append(actor)
        if thread.object:
            graph.by_object[thread.object] = actor
        if thread.carrying is not None:
            carriers[thread.id] = actor
        if carrier and not thread.frames:  # it is being mounted or unmounted
            actor.doing, actor.goes_on = "running", True
        if carrier:
            carrier.goes_on = False
            carrier.link(actor, "carries")
        if native:
            graph.by_os_id[native.os_id] = actor
    for native in graph.native.threads:
        if native.os_id not in graph.by_os_id:
            name = f'"{native.name}"' if native.name else f"the native thread {native.os_id}"
            actor = Actor(name, None, native, doing="native" if native.is_blocked else "running")
            actor.goes_on = not native.is_blocked or native.address is not None
            graph.others.append(actor)
            graph.by_os_id[native.os_id] = actor
