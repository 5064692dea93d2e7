"""Whether no more threads could be started, and which ones there are too many of."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING
from hsprobe.records import human_size
from hsprobe.report.exhaustion import limits, readings
from hsprobe.report.exhaustion.failures import failures, own_frame, rank_of, said
from hsprobe.report.exhaustion.records import Finding, Usage, counted
from hsprobe.report.native_memory import MEMORY
from hsprobe.report.records import Conclusion, Rank

if TYPE_CHECKING:
    from hsprobe.report.section import Reader
    from hsprobe.stacks.records import Thread

KIND = "threads"
SOME, MANY_POOLS, VERY_MANY = 50, 200, 2000
LAUNCHER = 1  # the process's first thread only waits for the VM
MANY_NATIVE = 500  # the VM's own grow with the processors
NUMBER = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|@[0-9a-f]+|\d+")
# What a thread belongs to, by a method of its loop: its plural, and what ends it.
OWNERS = {
    "java.util.concurrent.ThreadPoolExecutor.getTask": ("pools", "shutdown()"),
    "java.util.concurrent.ForkJoinPool.runWorker": ("pools", "shutdown()"),
    "java.util.TimerThread.mainLoop": ("Timers", "cancel()"),
}


@dataclass(frozen=True)
class _Family:
    """Threads whose names differ in their numbers alone."""

    name: str
    threads: Sequence[Thread]

    @property
    def owners(self) -> tuple[int, str, str] | None:
        """How many there are, what they are, and what ends one. Each has a queue of its own."""
        for method, words in OWNERS.items():
            idle = [it for it in self.threads if any(str(f.method) == method for f in it.frames)]
            if len(idle) > len(self.threads) / 2:
                return len({note.object for it in idle for note in it.locks[:1]}), *words
        return None

    def place(self) -> str | None:
        """Where most of them are."""
        places = Counter(map(_place, self.threads))
        place, count = places.most_common(1)[0]
        return place and f"{count:,} of them are {place}"


def _place(thread: Thread) -> str | None:
    frames = thread.frames
    loops = [it for it in frames if not it.method.class_name.startswith("java.lang.Thread")]
    frame = own_frame(frames) or (loops[-1] if loops else None)
    return f"{thread.state} in {frame.method} ({frame.place})" if frame else None


def _largest_family(threads: Sequence[Thread]) -> _Family | None:
    families: dict[str, list[Thread]] = {}
    for thread in threads:
        families.setdefault(NUMBER.sub("*", thread.name or ""), []).append(thread)
    name = max(families, key=lambda each: len(families[each]), default=None)
    return None if name is None else _Family(name, families[name])


def _which_limit(reader: Reader, count: int) -> Iterator[str]:
    memory, space = reader.get(MEMORY), limits.address_space(reader)
    if memory and memory["thread stacks"].reserved:
        stacks, total = memory["thread stacks"].reserved, memory.total.reserved
        of = f"{human_size(total)} of address space"
        of += f", and ulimit -v allows {human_size(space)}" if space else ""
        yield f"the stacks of {count:,} threads take {human_size(stacks)} of {of}"
        if space and total >= 0.9 * space:
            return
    yield "the limit is ulimit -u or -v, the container's pids.max, or vm.max_map_count"


def examine(reader: Reader) -> Finding:
    dump = reader.optional("the threads", lambda: readings.threads(reader))
    counts, found = readings.counts(reader), failures(reader)
    java = [each for each in dump or () if each.address]
    total = max(len(java), (counts and counts.os_threads) or 0)
    usage = Usage(KIND, "threads", "count", total or None, limits.processes(reader), "ulimit -u")
    failure = found.of("threads") or (found.of("outside") if total >= MANY_POOLS else None)
    if not failure and total < MANY_POOLS:
        return Finding(usage)
    native = total - len(java) - len(dump.vm_threads) - LAUNCHER if dump and java else 0
    family = _largest_family(java)
    owners = family.owners if family else None
    who, lines, remedy, is_leak = None, [], None, True
    if native >= max(len(java), SOME if failure else MANY_NATIVE):
        who = f"native code started {native:,} that the VM does not know"
    elif family and owners and owners[0] >= (SOME if failure else MANY_POOLS):
        each = len(family.threads) / owners[0]
        idle = "one idle thread" if round(each) == 1 else f"{each:.0f} idle threads"
        who = f"{owners[0]:,} {owners[1]} have {idle} each"
        lines = [f'{len(family.threads):,} threads are named like "{family.name}"']
        remedy = f"share one, or call {owners[2]} on each"
    elif family and len(family.threads) >= SOME:
        who = f'{len(family.threads):,} are named like "{family.name}"'
        lines = [*filter(None, [family.place()])]
        is_leak = len(family.threads) >= VERY_MANY or _are_numbered_owners(family)
    else:
        is_leak = False
        remedy = f"{counted(total, 'thread')} are few: raise the limit, or see what else uses it"
    if not failure and not is_leak:
        return Finding(usage)
    summary = "No more threads could be started" if failure else "Threads may be leaking"
    return Finding(
        usage,
        Conclusion(
            summary + f": {who}" * bool(who),
            (*said(failure), *lines, *(_which_limit(reader, total) if failure else ())),
            "bt --all" if who and who.startswith("native") else "threads --group",
            KIND,
            rank_of(failure, Rank.SUSPECT),
            ("native memory", "file descriptors", "memory mappings") if who else (),
            failure.is_inferred if failure else True,
            remedy,
        ),
    )


def _are_numbered_owners(family: _Family) -> bool:
    """As in "HttpClient-12-SelectorManager", where the number is not the thread's own."""
    firsts = {found[0] for it in family.threads if (found := NUMBER.search(it.name or ""))}
    is_owners = family.name.count("*") > 1 or not family.name.endswith("*")
    return is_owners and len(firsts) >= MANY_POOLS
