"""The section on threads."""

from __future__ import annotations

from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import UnreadableError
from hsprobe.refs.finalizers import consumers_in
from hsprobe.report.locks import awaited_locks
from hsprobe.report.records import ThreadFacts
from hsprobe.report.section import Block, Reader, Section

if TYPE_CHECKING:
    from hsprobe.stacks.records import Threads
    from hsprobe.topics import Topics


def thread_dump(vm: Topics) -> Threads:
    """For `Reader.once`."""
    return vm.stacks.threads(search_heap=False)


def _read_threads(reader: Reader) -> ThreadFacts:
    dump = reader.once(thread_dump)
    threads = list(dump)
    if not any(each.address for each in threads):  # so neither their number nor their locks
        raise UnreadableError("the VM's list of threads is lost. `threads` shows their stacks")
    return ThreadFacts(
        len(threads),
        {each.name or "?": str(each.compiling) for each in threads if each.compiling},
        tuple(tuple(map(str, deadlock.steps)) for deadlock in dump.deadlocks),
        tuple(each for _, each in consumers_in(threads) if each.blocked),
        awaited_locks(dump.locks),
        str(dump.collection) if dump.collection else None,
    )


def _threads(facts: ThreadFacts) -> Block | None:
    """The section on waits has the rest."""
    lines = [f"The VM was in {facts.collection}"] if facts.collection else []
    lines += (f'"{name}" was compiling {task}' for name, task in facts.compiling.items())
    return Block(lines) if lines else None


THREADS = Section("threads", "The VM's own threads", _read_threads, _threads)
