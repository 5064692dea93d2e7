"""Says why objects with finalizers are still there, from their counts and the consumers' stacks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import Error
from hsprobe.records import Problem
from hsprobe.refs.records import Consumer, Finalizers, Registered
from hsprobe.stacks import Stacks

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.stacks.records import Thread

FINALIZER_LOOP = "java.lang.ref.Finalizer$FinalizerThread.run"
HANDLER_LOOP = "java.lang.ref.Reference$ReferenceHandler.run"
LOOPS = {
    FINALIZER_LOOP,
    HANDLER_LOOP,
    "jdk.internal.ref.CleanerImpl.run",
    "java.nio.BufferCleaner$CleaningRunnable.run",
}
LOOP_DEPTH = 5
# Each calls the application's code.
CALLERS = ("invokeFinalize", "performCleanup", "clean")
JDK_PACKAGES = ("java.", "jdk.internal.", "sun.misc.")


def _consumer(thread: Thread) -> Consumer:
    methods = [frame.method for frame in thread.frames]
    calls = [
        depth
        for depth, method in enumerate(methods)
        if depth and method.name in CALLERS and method.class_name.startswith(JDK_PACKAGES)
    ]
    working_in = str(methods[calls[0] - 1]) if calls else None
    state = thread.state or "state unknown"
    blocked = bool(working_in) and thread.state not in (None, "RUNNABLE")
    return Consumer(thread.name or "?", state, working_in, blocked, tuple(map(str, thread.frames)))


def _sentences(found: Registered, by_loop: dict[str, Consumer]) -> Iterator[str]:
    queued = sum(each.queued for each in found.classes)
    pending = sum(each.pending for each in found.classes)
    finalizer, handler = by_loop.get(FINALIZER_LOOP), by_loop.get(HANDLER_LOOP)
    if finalizer and finalizer.blocked:
        yield (
            f"finalize() is blocked: {finalizer.working_in} is {finalizer.state}, "
            f"with {queued} objects queued behind it."
        )
    elif queued:
        doing = (
            f" It is running {finalizer.working_in}." if finalizer and finalizer.working_in else ""
        )
        yield f"{queued} objects are queued for the Finalizer thread.{doing}"
    if handler and handler.blocked:
        yield f"The Reference Handler is blocked in {handler.working_in}, so nothing is queued."
    elif pending:
        yield f"{pending} objects wait for the Reference Handler to queue them."
    held = max(found.classes, key=lambda each: each.held, default=None)
    if held and held.held:
        yield (
            f"{sum(each.held for each in found.classes)} objects are still strongly held, so they "
            f"cannot be finalized: most are {held.name}, held by {held.holders[0].name}."
        )
    unreachable = sum(each.unreachable for each in found.classes)
    if unreachable:
        yield f"{unreachable} objects are not strongly held, and wait for a collection to notice."
    if not found.classes:
        yield "No object is registered for finalization."


def consumers_in(threads: Iterable[Thread]) -> Iterator[tuple[str, Consumer]]:
    """Each with the method that is its loop."""
    for thread in threads:
        for loop in LOOPS.intersection(str(frame.method) for frame in thread.frames[-LOOP_DEPTH:]):
            yield loop, _consumer(thread)


def diagnose(context: Context, found: Registered) -> Finalizers:
    problems, consumers = list(found.problems), []
    try:
        dump = Stacks(context).threads(search_heap=False)
        problems += dump.problems
        consumers = list(consumers_in(dump))
    except Error as cause:
        problems.append(Problem("what the Finalizer and Cleaner threads are doing", str(cause)))
    diagnosis = tuple(_sentences(found, dict(consumers)))
    threads = tuple(each for _, each in consumers)
    return Finalizers(tuple(dict.fromkeys(problems)), found.classes, threads, diagnosis)
