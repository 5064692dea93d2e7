"""A thread dump in the order of what each thread retains."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe import _core
from hsprobe._dataclasses import dataclass
from hsprobe.heap.retained import Retainer
from hsprobe.records import Result
from hsprobe.stacks.records import Thread

THREADS_LOOKED_INTO = 100


@dataclass
class RetainingThread(Thread):
    """A thread retains its Thread object, its locals and its values of ThreadLocals."""

    retained: int | None = None  # None if it has no Thread object, or that cannot be read
    largest: Retainer | None = None  # of what it dominates; for the first 100


@dataclass(frozen=True)
class RetainingThreads(Result):
    vm: str
    threads: tuple[RetainingThread, ...]  # the most retained first
    searched_heap: bool
    partial: bool  # some of the heap or its roots could not be read, so any size may be wrong

    def __iter__(self) -> Iterator[RetainingThread]:
        return iter(self.threads)


def read_threads(session: _core.Session, search_heap: bool) -> RetainingThreads:
    """The process must be paused."""
    dump = _core.stacks_threads(session, search_heap)
    threads = [RetainingThread(**vars(each)) for each in dump]
    objects = b"".join((each.object or 0).to_bytes(8, "little") for each in threads)
    found = _core.heap_retained_sizes(session, objects)
    for thread, size in zip(threads, found.sizes):
        thread.retained = size
    threads.sort(key=lambda each: -(each.retained or 0))
    problems = [*dump.problems, *found.problems]
    for thread in threads[:THREADS_LOOKED_INTO]:
        if thread.retained and thread.object:
            below = _core.heap_dominators(session, thread.object, 1, 1)
            thread.largest = next(iter(below), None)
            problems += below.problems
    unique = tuple(dict.fromkeys(problems))
    return RetainingThreads(unique, dump.vm, tuple(threads), dump.searched_heap, found.partial)


@dataclass(frozen=True)
class RetainedSizes(Result):
    sizes: tuple[int | None, ...]
    partial: bool
