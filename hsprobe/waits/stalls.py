"""Threads that the VM itself has stopped, and the one that it waits for."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._typing import TYPE_CHECKING
from hsprobe.waits.activity import is_jdk
from hsprobe.waits.findings import ONE_STOP, Finding, doing_lines, sentence
from hsprobe.waits.model import Actor, Resource, behind, count_threads, counted, some

if TYPE_CHECKING:
    from hsprobe.history.clock import Clock
    from hsprobe.history.operation import Operation
    from hsprobe.waits.threads import Graph

# The collector, or a thread that needs it, waits here until no thread is in a critical region.
AWAITING_REGIONS = ("ocker::stall_until_clear", "GCLocker::block", "JNICritical::block")
# These wait for that collection: to enter a region, or for memory.
AWAITING_COLLECTION = (
    "ocker::jni_lock",
    "GCLocker::enter_slow",
    "JNICritical::enter",
    "alloc_page_stall",
    "ZDriverPort::send_sync",
    "MessagePort",
)
# A sound VM reaches a safepoint within milliseconds, unless the machine is overloaded.
SLOW_SECONDS = 0.5
C2_TIER = 4
TIMER_ERROR = 5  # by which an uptime that is told by the VM's next timer can be too long


def is_slow(operation: Operation, clock: Clock, has_loop_polls: bool) -> bool:
    """Whether the VM has waited for a safepoint for longer than any thread should need."""
    if operation.safepoint != "beginning":
        return False
    may_lack_polls = not has_loop_polls and any(
        each.frames and each.frames[0].is_approximate and each.frames[0].tier == C2_TIER
        for each in operation.waits_for
    )
    if operation.seconds is None:
        return may_lack_polls
    is_exact = clock.uptime_source != "timer"
    return operation.seconds >= SLOW_SECONDS + (0 if is_exact or may_lack_polls else TIMER_ERROR)


def _stop(actors: list[Actor], resource: Resource) -> None:
    for each in actors:
        each.doing, each.goes_on = "vm", False
        each.link(resource, "waits")


def _in_regions(graph: Graph) -> tuple[list[Actor], bool]:
    """And whether that is inferred: where the VM's layout hides the threads' own counts."""
    actors = [each for each in graph.by_os_id.values() if each.thread and each.native]
    if any(each.native and each.native.critical_regions is not None for each in actors):
        return [each for each in actors if each.native and each.native.critical_regions], False
    candidates = [
        each
        for each in actors
        if each.doing in ("native", "mutex", "running")
        and each.frames
        and each.frames[0].method.is_native
        and not is_jdk(each.frames[0])
    ]
    return candidates, True


def _add_critical_regions(graph: Graph) -> None:
    natives = [(each, each.native) for each in graph.by_os_id.values() if each.native]
    if not any(native.is_in(*AWAITING_REGIONS) for _, native in natives):
        return
    inside, is_inferred = _in_regions(graph)
    # The JDK's own code leaves its regions at once.
    if not any(each.frames and not is_jdk(each.frames[0]) for each in inside):
        return
    regions = graph.add(Resource("JNI critical region", "collector"))
    for each in inside:
        regions.link(each, "delayer", is_inferred=is_inferred)
    stalled = (*AWAITING_REGIONS, *AWAITING_COLLECTION)
    _stop([each for each, native in natives if native.is_in(*stalled) and not each.links], regions)


def _add_safepoint(graph: Graph) -> None:
    pending = graph.safepoint
    if pending is None:
        return
    late = [
        graph.by_os_id[each.os_id] for each in pending.waits_for if each.os_id in graph.by_os_id
    ]
    if not late:
        return
    state = f"for {pending.title or 'no operation'}"
    if pending.requester and pending.requester.state:
        state += f', asked for by "{pending.requester.name}"'
    state += f", begun about {pending.seconds:.1f} s ago" if pending.seconds else ""
    safepoint = graph.add(Resource("safepoint", "safepoint", state=state))
    for each in late:
        each.goes_on = False
        safepoint.link(each, "delayer")
    stopped = [each for each in graph.listed if each.doing == "vm" and each not in late]
    _stop([each for each in stopped if not each.links], safepoint)


def add_stalls(graph: Graph) -> None:
    _add_critical_regions(graph)
    _add_safepoint(graph)
    for resource in graph.resources:
        if resource.kind in ("safepoint", "JNI critical region"):
            for link in resource.links:
                link.target.goes_on = False


def find_stalls(graph: Graph) -> Iterator[Finding]:
    for resource in graph.resources:
        if resource.kind not in ("safepoint", "JNI critical region"):
            continue
        late = [each.target for each in resource.links if isinstance(each.target, Actor)]
        stopped = [each for each in behind([resource]) if isinstance(each, Actor) and each.thread]
        count, first = count_threads(stopped), late[0]
        if resource.kind == "safepoint":
            yield Finding(
                "safepoint",
                f"A safepoint waits for {some(late)} in {first.method}, "
                "and no other thread can run Java code",
                [
                    f"it is a safepoint {resource.state}",
                    *doing_lines(late),
                    *(
                        [f"{counted(count, 'thread')} stopped so far: {some(stopped)}"]
                        if count
                        else []
                    ),
                ],
                [*late, resource],
                is_inferred=False,
                remedy="Compiled loops that count an int may have no safepoint poll. "
                "-XX:+UseCountedLoopSafepoints adds one"
                if first.doing == "running"
                and first.frames
                and first.frames[0].kind != "interpreted"
                else None,
                actor=first,
            )
            continue
        is_running = all(each.doing == "running" for each in late)
        is_inferred = resource.links[0].is_inferred
        lines = [*doing_lines(late), *doing_lines(stopped)]
        if is_inferred:
            known = graph.native.critical_threads
            counts = f"the VM counts {known} in such regions, and " if known is not None else ""
            lines.append(f"{counts}these are the threads in native code other than the JDK's")
        yield Finding(
            "critical region",
            sentence(
                f"{some(late)} keep{'s' * (len(late) == 1)} the collector from running, in a JNI "
                f"critical region of {first.method}; {counted(count, 'thread')} stalled"
            ),
            lines + [ONE_STOP] * is_running,
            [*late, resource],
            is_inferred=is_inferred or is_running,
            remedy="Native code must not block or work for long between "
            "GetPrimitiveArrayCritical and its release. Copy the array instead",
            actor=first,
        )
