"""Links threads through what has no owner: futures, latches, queues, conditions and semaphores."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.waits import lenders
from hsprobe.waits.activity import INPUT, IO, is_plumbing, short_class
from hsprobe.waits.evidence import Start, field, length, number
from hsprobe.waits.locks import HELD_KINDS, class_label, is_owned
from hsprobe.waits.model import Actor, Resource, by_place, counted
from hsprobe.waits.threads import Graph, start_of

if TYPE_CHECKING:
    from hsprobe.heap.objects import JavaObject
    from hsprobe.stacks.records import Lock

# Each thread parks on an object of its own, or on a condition. Its frames have what it waits for.
HOLDING_FRAMES = {
    "future": re.compile(
        r"CompletableFuture\.(waitingGet|timedGet)$|ForkJoinTask\.\w*[aA]wait\w+$"
    ),
    "put": re.compile(r"(Queue|Deque)\.(put|offer|transfer)(First|Last)?$"),
    "barrier": re.compile(r"CyclicBarrier\.dowait$"),
    "termination": re.compile(r"\.awaitTermination$"),
}
KINDS = {"put": "queue", "take": "queue", "termination": "pool's end"}
SELF_NAMING = ("future", "semaphore", "latch", "barrier")
MOST_LOOKED_UP = 4096  # threads whose frames are read again
MOST_LATCHES = 64
TASK_DEPTH, TASK_OBJECTS = 6, 200
# A future may be completed through a chain of others.
TASK_DEPTHS = {"future": TASK_DEPTH, "latch": 4, "barrier": 4, "semaphore": 4, "condition": 3}
USER_DEPTH, USER_OBJECTS = 4, 2000
ASYNC_RUN = re.compile(r"\.CompletableFuture\$Async(Supply|Run)\.run$")
TASK_FRAMES = 16  # a task's own is among the outermost
NEW = 0  # FutureTask's state until it has an outcome


def _lock_by_waiter(graph: Graph) -> Iterator[tuple[Actor, Lock]]:
    for lock in graph.dump.locks:
        unowned = () if is_owned(lock) else lock.blocked
        for name in (*lock.waiting, *unowned):
            actor = graph.actor(name)
            if not actor.links and not actor.goes_on and actor.doing != "idle":
                yield actor, lock


def _from_frames(graph: Graph, actor: Actor) -> JavaObject | None:
    pattern = HOLDING_FRAMES.get(actor.doing)
    for frame in actor.frames[: (actor.activity.place or 0) + 4] if pattern else ():
        if pattern and pattern.search(str(frame.method)):
            return graph.evidence.receiver(start_of(graph, actor), frame)
    return None


class _Awaited:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.by_address: dict[int, Resource] = {}
        self.lenders: dict[int, Resource] = {}  # by the object that is parked on
        self.loans: dict[Resource, tuple[JavaObject, lenders.Loans]] = {}
        self.lookups = 0

    def resource(self, kind: str, class_name: str, address: int, state: str | None) -> Resource:
        if address not in self.by_address:
            place = self.graph.evidence.object(address).address_
            made = self.graph.add(Resource(kind, class_label(class_name), place, state))
            made.needs_all = False
            self.by_address[address] = made
        return self.by_address[address]

    def lender(self, actor: Actor, parked_on: int) -> Resource | None:
        if parked_on not in self.lenders:
            self.lookups += 1
            pool, loans = lenders.find_lender(self.graph, actor)
            if not pool:
                return None
            made = self.resource("resource pool", pool.class_name_, pool.address_, None)
            self.lenders[parked_on] = made
            if loans:
                self.loans[made] = pool, loans
        return self.lenders[parked_on]

    def add(self, actor: Actor, lock: Lock | None) -> None:
        may_look = self.lookups < MOST_LOOKED_UP
        found = None
        if actor.activity.lender is not None and lock and (may_look or lock.object in self.lenders):
            found = self.lender(actor, lock.object)
        kind = KINDS.get(actor.doing, actor.doing if actor.doing in SELF_NAMING else "condition")
        if not found and may_look and actor.doing in HOLDING_FRAMES:
            self.lookups += 1
            if held := _from_frames(self.graph, actor):
                size = length(held) if actor.doing == "put" else None
                state = None if size is None else f"full with {counted(size, 'element')}"
                found = self.resource(kind, held.class_name_, held.address_, state)
        if not found and lock:
            kind = lock.role if lock.role == "stamped lock" else kind
            found = self.resource(kind, lock.class_name, lock.object, lock.state)
        if found:
            actor.link(found, "waits")


def _link_task(graph: Graph, future: Resource) -> bool:
    """A FutureTask names the thread that runs it. False for any other future."""
    task = graph.evidence.object(future.address or 0)
    if number(task, "java.util.concurrent.FutureTask.state") is None:
        return False
    runner = field(task, "runner")
    if number(task, "java.util.concurrent.FutureTask.state") != NEW:
        future.goes_on = True
    elif runner and runner.address_ in graph.by_object:
        future.link(graph.by_object[runner.address_], "runner")
    work = field(task, "callable", "task") or field(task, "callable")
    if work and "$$Lambda" not in work.class_name_:
        future.state = f"a {short_class(work.class_name_)}"
    return True


def _work_class(task: JavaObject) -> str:
    work: JavaObject = field(task, "callable", "task") or field(task, "callable") or task
    return work.class_name_


def _mere_waiters(graph: Graph, latch: Resource) -> set[str]:
    """The classes of tasks that refer to a latch only to wait for it, as a running one shows."""
    found: set[str] = set()
    for actor, *_ in by_place(latch.waiters):
        own = (each for each in actor.frames if not is_plumbing(each))
        worker = next((each for each in actor.frames if each.method.name == "runWorker"), None)
        if worker and not any(graph.evidence.calls(each, "countDown") for each in own):
            held = graph.evidence.locals_of(start_of(graph, actor), worker)
            found.update(_work_class(each) for each in held if each)
    return found


def _link_queued(graph: Graph, open_: dict[int, Resource]) -> None:
    """To the pools whose queued tasks are, or refer to, what is waited for."""
    pools = [each for each in graph.pools if each.tasks]
    barriers = [each.address for each in graph.pools if each.address]
    latches = [each for each in open_.values() if each.kind == "latch"] if pools else []
    waiting = {each: _mere_waiters(graph, each) for each in latches[:MOST_LATCHES]}
    for pool in pools:
        # A periodic task belongs to the whole application, and refers to much of it.
        periodic = {
            each
            for each in pool.tasks
            if pool.has_schedule and number(graph.evidence.object(each), "period")
        }
        starts = [Start(object=each) for each in pool.tasks]
        found = graph.evidence.reach(
            starts, open_, depth=TASK_DEPTH, most_objects=TASK_OBJECTS, barriers=barriers
        )
        for each in sorted(found, key=lambda each: each.distance):
            resource = open_[each.target]
            alike = waiting.get(resource)
            if alike and _work_class(graph.evidence.object(pool.tasks[each.start])) in alike:
                continue
            deepest = (
                0 if pool.tasks[each.start] in periodic else TASK_DEPTHS.get(resource.kind, -1)
            )
            if each.distance <= deepest and all(link.target is not pool for link in resource.links):
                resource.link(pool, "queued", is_inferred=each.distance > 0)


def _running_task(graph: Graph, actor: Actor) -> int:
    """The future that the thread is to complete, or 0."""
    for frame in reversed(actor.frames[-TASK_FRAMES:]):
        if ASYNC_RUN.search(str(frame.method)):
            held = graph.evidence.locals_of(start_of(graph, actor), frame)
            futures = (each for each in held if each and each.class_name_.endswith("Future"))
            return next((each.address_ for each in futures), 0)
    for frame in actor.frames:
        if str(frame.method).endswith(".ForkJoinTask.doExec"):
            task = graph.evidence.receiver(start_of(graph, actor), frame)
            return task.address_ if task else 0
    return 0


def _link_running(graph: Graph, futures: dict[int, Resource]) -> None:
    """To the threads whose tasks complete a future, or one that it depends on."""
    actors = lenders.busy_threads(graph) if futures else []
    starts = [Start(object=_running_task(graph, each)) for each in actors]
    barriers = [each.address for each in graph.pools if each.address]
    for each in graph.evidence.reach(
        starts, futures, depth=TASK_DEPTH, most_objects=TASK_OBJECTS, barriers=barriers
    ):
        actor, future = actors[each.start], futures[each.target]
        if actor.awaited is not future:
            future.link(actor, "runner", is_inferred=each.distance > 0)


def _could_release(actor: Actor) -> bool:
    """Threads that wait for signals refer to each other's objects all the time."""
    awaited = actor.awaited
    return (
        actor.doing in IO
        or actor.doing in ("native", "join", "put")
        or bool(awaited and (awaited.kind in HELD_KINDS or awaited.kind == "resource pool"))
    )


def _link_users(graph: Graph, open_: dict[int, Resource]) -> None:
    """To the other threads that refer to it: one that goes on, or else those that are held up."""
    actors = [each for each in lenders.busy_threads(graph) if each.doing not in INPUT]
    barriers = [each.address for each in graph.pools if each.address]
    found = graph.evidence.reach(
        [start_of(graph, each) for each in actors],
        open_,
        depth=USER_DEPTH,
        most_objects=USER_OBJECTS,
        barriers=barriers,
        with_statics=True,
    )
    for each in found:
        actor, resource = actors[each.start], open_[each.target]
        if actor.awaited is resource:
            continue
        resource.users.append(actor)
        is_task = actor.pool is not None and resource.kind in ("future", "latch", "queue")
        # One that sleeps in a loop of its own may have it only because it made it.
        is_at_work = actor.goes_on and (
            actor.doing != "sleep" or actor.pool or resource.kind == "queue"
        )
        if is_at_work or _could_release(actor) or (is_task and actor.doing == "sleep"):
            resource.link(actor, "user", is_inferred=True)


def _matters(resource: Resource) -> bool:
    """Most threads that wait for a signal have nothing to do, and nobody needs them."""
    waiters = resource.waiters
    is_needed = any(each.sources or each.pool for each in waiters)
    return is_needed or resource.kind == "future" or any(each.doing == "put" for each in waiters)


def _link_pools(graph: Graph, resource: Resource) -> None:
    for pool in graph.pools:
        if resource.kind == "queue" and pool.queue == resource.address:
            resource.link(pool, "consumer")
        elif resource.kind == "pool's end" and pool.address == resource.address:
            resource.needs_all = True
            for worker in pool.workers:
                if worker.doing != "idle":
                    resource.link(worker, "worker")


def _link_all(graph: Graph, found: _Awaited) -> None:
    open_: dict[int, Resource] = {}
    tasks: list[Resource] = []
    for address, resource in found.by_address.items():
        if resource in found.loans:
            lenders.link_borrowers(graph, resource, *found.loans[resource])
        elif resource.kind in ("resource pool", "semaphore", "stamped lock"):
            lenders.link_passed(graph, resource)
        elif resource.kind == "future" and _link_task(graph, resource):
            tasks.append(resource)
        else:
            _link_pools(graph, resource)
        is_open = not resource.links and not resource.goes_on and resource not in found.loans
        if is_open and (resource.kind == "semaphore" or _matters(resource)):
            open_[address] = resource
    _link_queued(graph, open_)
    _link_running(graph, {at: each for at, each in open_.items() if each.kind == "future"})
    _link_users(graph, {address: each for address, each in open_.items() if not each.links})
    # A task in a queue that was not read whole is no orphan.
    is_complete = all(each.has_all_tasks or each.goes_on or not each.queued for each in graph.pools)
    for each in tasks:
        each.is_orphan = is_complete and not each.links and not each.goes_on


def _without_blocker(actors: Sequence[Actor]) -> Iterator[Actor]:
    """ForkJoinTask parks its waiters on nothing."""
    return (each for each in actors if each.doing == "future" and not each.links)


def add_awaited(graph: Graph) -> None:
    found = _Awaited(graph)
    for actor, lock in _lock_by_waiter(graph):
        with graph.evidence.part("what some threads wait for"):
            found.add(actor, lock)
    for actor in _without_blocker(graph.listed):
        with graph.evidence.part("what some threads wait for"):
            found.add(actor, None)
    with graph.evidence.part("who is to complete what some threads wait for"):
        _link_all(graph, found)
