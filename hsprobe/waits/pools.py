"""Pools of threads: who works in which, how many it may have, and what is queued.

Mirrors the fields of ThreadPoolExecutor (the JDK's and Tomcat's), ForkJoinPool, Timer, Netty's
SingleThreadEventExecutor and Jetty's QueuedThreadPool."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import takewhile

from hsprobe._typing import TYPE_CHECKING
from hsprobe.waits.activity import INPUT, is_plumbing
from hsprobe.waits.evidence import elements, field, length, number
from hsprobe.waits.model import Actor, ThreadPool

if TYPE_CHECKING:
    from hsprobe.heap.objects import JavaObject
    from hsprobe.stacks.records import Frame
    from hsprobe.waits.threads import Graph

LOOP_DEPTH = 8  # a worker's loop is among its outermost frames
MOST_TASKS = 4096
FEWEST_BY_NAME = 3
UNBOUNDED = (1 << 29) - 1
# The time of the stop is known to a second or two.
OVERDUE_SECONDS = 2
LAST_NUMBER = re.compile(r"[-_# .]*\d*$")
NUMBERS = re.compile(r"\d+")


def _set_tasks(pool: ThreadPool, tasks: Sequence[JavaObject], count: int | None) -> None:
    pool.tasks = [each.address_ for each in tasks]
    pool.queued, pool.has_all_tasks = count, count == len(tasks)


def _is_overdue(graph: Graph, task: JavaObject | None) -> bool:
    due = number(task, "time")
    return bool(graph.now and due and due < graph.now - OVERDUE_SECONDS * 10**9)


def _missed_its_turn(graph: Graph, worker: Actor) -> bool:
    """A periodic task is out of the queue while it runs."""
    frame = _loop_frame(worker, re.compile(r"ScheduledFutureTask\.run$"))
    task = graph.evidence.receiver(worker.start, frame) if frame else None
    period, due = abs(number(task, "period") or 0), number(task, "time") or 0
    return bool(period and graph.now and due + period < graph.now - OVERDUE_SECONDS * 10**9)


def _read_executor(graph: Graph, pool: ThreadPool, executor: JavaObject) -> None:
    queue = field(executor, "workQueue")
    core, most = number(executor, "corePoolSize") or 0, number(executor, "maximumPoolSize") or 0
    name = queue.class_name_ if queue else ""
    count = 0 if name.endswith(".SynchronousQueue") else length(queue)
    # A task can be waited for only while some worker is in another.
    is_busy = any(each.doing != "idle" for each in pool.workers)
    is_delayed = name.endswith("$DelayedWorkQueue")
    tasks = elements(queue, MOST_TASKS) if count and (is_busy or is_delayed) else []
    _set_tasks(pool, tasks, count)
    if is_delayed:
        pool.has_schedule = bool(count)
        busy = [each for each in pool.workers if each.doing != "idle"]
        pool.queued = sum(_is_overdue(graph, each) for each in tasks)
        pool.queued += sum(_missed_its_turn(graph, each) for each in busy)
    # Tomcat's queue refuses tasks until the pool is at its maximum. Any other fills up first.
    is_server = name.endswith(".TaskQueue")
    capacity = number(queue, "capacity")
    never_fills = is_delayed or "Priority" in name or (capacity or 0) >= UNBOUNDED
    pool.limit = max(core, 1) if never_fills and not is_server else most
    pool.limit = pool.limit if pool.limit < UNBOUNDED else None
    pool.can_grow = (is_server or not pool.queued) and len(pool.workers) < (pool.limit or UNBOUNDED)
    if pool.queued and len(pool.workers) < most and not is_server and not is_delayed:
        pool.notes.append(f"it starts more threads, up to {most}, only when its queue is full")
    pool.sort = "server" if is_server else "executor"
    pool.queue = queue.address_ if queue else None


def _read_fork_join(graph: Graph, pool: ThreadPool, executor: JavaObject) -> None:
    queues = elements(field(executor, "queues|workQueues"), MOST_TASKS)
    sizes = [max((number(each, "top") or 0) - (number(each, "base") or 0), 0) for each in queues]
    arrays = [field(each, "array") for each, size in zip(queues, sizes) if size]
    tasks = [task for each in arrays for task in elements(each, 4 * MOST_TASKS)]
    _set_tasks(pool, tasks[:MOST_TASKS], sum(sizes))
    # Until it had a field of its own, it was the low half of another.
    pool.limit = (number(executor, "parallelism|mode|config") or 0) & 0x7FFF or None
    pool.can_grow = len(pool.workers) < (pool.limit or 0)
    thread = pool.workers[0].thread
    if thread and thread.object:
        is_carrier = graph.evidence.object(thread.object).class_name_.endswith(".CarrierThread")
        pool.sort = "carriers" if is_carrier else "executor"


def _read_timer(graph: Graph, pool: ThreadPool, thread: JavaObject) -> None:
    pool.limit, pool.queued = 1, 0
    pool.has_schedule = bool(number(thread, "queue", "size"))
    if graph.wall_clock and pool.workers[0].doing != "idle":
        late = (graph.wall_clock - OVERDUE_SECONDS) * 1000
        tasks = elements(field(thread, "queue", "queue"), MOST_TASKS)
        pool.queued = sum((number(each, "nextExecutionTime") or late) < late for each in tasks)


def _read_event_loop(graph: Graph, pool: ThreadPool, executor: JavaObject) -> None:
    queue = field(executor, "taskQueue")
    pool.limit, pool.queued = 1, length(queue)
    produced, consumed = number(queue, "producerIndex"), number(queue, "consumerIndex")
    if produced is not None and consumed is not None:
        # JCTools' queues that grow count in steps of two.
        pool.queued = max(produced - consumed, 0) >> (field(queue, "producerBuffer") is not None)
    for worker in pool.workers:
        if worker.doing in INPUT:
            worker.doing = "idle"
    if not executor.class_name_.endswith(("DefaultEventExecutor", "DefaultEventLoop")):
        pool.sort = "event loop"


def _read_jetty(graph: Graph, pool: ThreadPool, executor: JavaObject) -> None:
    jobs = field(executor, "_jobs")
    pool.limit, pool.queued = (
        number(executor, "_maxThreads"),
        number(jobs, "_size") or length(jobs) or 0,
    )
    pool.can_grow = len(pool.workers) < (pool.limit or 0)


Reader = Callable[["Graph", ThreadPool, "JavaObject"], None]
# A worker's loop, the way to its pool from the loop's `this` or else from the Thread, and a reader.
LOOPS: tuple[tuple[re.Pattern[str], bool, tuple[str, ...], Reader], ...] = (
    (re.compile(r"ThreadPoolExecutor\.runWorker$"), True, (), _read_executor),
    (re.compile(r"\.ForkJoinWorkerThread\.run$"), False, ("pool",), _read_fork_join),
    (re.compile(r"^java\.util\.TimerThread\.run$"), False, (), _read_timer),
    (re.compile(r"\.SingleThreadEventExecutor\$\d+\.run$"), True, ("this$0",), _read_event_loop),
    (re.compile(r"\.QueuedThreadPool\$(\d+|Runner)\.run$"), True, ("this$0",), _read_jetty),
)


def _loop_frame(actor: Actor, pattern: re.Pattern[str]) -> Frame | None:
    outermost = reversed(actor.frames[-LOOP_DEPTH:])
    return next((frame for frame in outermost if pattern.search(str(frame.method))), None)


def _executor_of(graph: Graph, actor: Actor) -> tuple[JavaObject, Reader] | None:
    for pattern, from_frame, path, read in LOOPS:
        frame = _loop_frame(actor, pattern)
        if frame and actor.thread and actor.thread.object:
            start = (
                graph.evidence.receiver(actor.start, frame)
                if from_frame
                else graph.evidence.object(actor.thread.object)
            )
            executor = field(start, *path)
            return (executor, read) if executor else None
    return None


def _common_name(workers: Sequence[Actor]) -> str:
    """Without the number that tells them apart. Tasks may rename some of them."""
    names = [each.name.strip('"') for each in workers]
    stems = [LAST_NUMBER.sub("", name) for name in names]
    stem = max(set(stems), key=lambda each: (stems.count(each), each))
    if 2 * stems.count(stem) > len(stems):
        return stem or names[0]
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(min(names), max(names)))
    return LAST_NUMBER.sub("", "".join(letter for letter, _ in shared)) or stem or names[0]


def _add_by_name(graph: Graph) -> None:
    groups: dict[tuple[str, str], list[Actor]] = {}
    for actor in graph.listed:
        if not actor.pool and actor.thread and not actor.thread.is_virtual:
            own = (frame for frame in reversed(actor.frames) if not is_plumbing(frame))
            loop = next(own, None)
            if loop and not actor.name.startswith('"Thread-'):
                groups.setdefault((NUMBERS.sub("", actor.name), str(loop.method)), []).append(actor)
    for workers in groups.values():
        if len(workers) >= FEWEST_BY_NAME and any(each.doing == "take" for each in workers):
            graph.pools.append(
                ThreadPool("thread pool", _common_name(workers), workers=workers, sort="names")
            )


def _link(pool: ThreadPool) -> None:
    pool.needs_all = False
    pool.goes_on = pool.can_grow or any(each.doing == "idle" for each in pool.workers)
    for worker in pool.workers:
        worker.pool = pool
        if not pool.goes_on:
            pool.link(worker, "worker")


def add_pools(graph: Graph) -> None:
    found: dict[int, tuple[ThreadPool, JavaObject, Reader]] = {}
    for actor in graph.listed:
        with graph.evidence.part("the pools of some threads"):
            is_platform = actor.thread and not actor.thread.is_virtual
            if is_platform and (pair := _executor_of(graph, actor)):
                executor, read = pair
                if executor.address_ not in found:
                    pool = ThreadPool(
                        "thread pool", "", executor.address_, class_name=executor.class_name_
                    )
                    found[executor.address_] = pool, executor, read
                found[executor.address_][0].workers.append(actor)
    for pool, executor, read in found.values():
        with graph.evidence.part("the queues of some pools"):
            pool.label = _common_name(pool.workers)
            read(graph, pool, executor)
            _link(pool)
            graph.pools.append(graph.add(pool))
    _add_by_name(graph)
    carriers = next((each for each in graph.pools if each.sort == "carriers"), None)
    for actor in graph.listed:
        if actor.doing == "carrier" and carriers:
            actor.link(carriers, "waits")
        elif actor.doing == "carrier":
            actor.goes_on = True
