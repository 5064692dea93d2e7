"""Leads from an open JVM to each topic's API. Rules and the report read through this."""

from __future__ import annotations

from contextlib import AbstractContextManager, suppress

from hsprobe import _core
from hsprobe._dataclasses import replace
from hsprobe._typing import TYPE_CHECKING, Callable, TypeVar
from hsprobe.context import Context
from hsprobe.errors import Error
from hsprobe.files import StrPath
from hsprobe.records import Problem, unwarned
from hsprobe.runtime import Activity, Basics, Flags, Identity, Info, Properties, State

# Each topic is imported on first use, to keep the start-up short.
if TYPE_CHECKING:
    from collections.abc import Sequence

    from hsprobe.barriers import Barriers
    from hsprobe.classes import Classes
    from hsprobe.crash.records import Crash, Signature
    from hsprobe.disassembly import Disassembly
    from hsprobe.heap import Heap
    from hsprobe.heap.records import Owners
    from hsprobe.history import History
    from hsprobe.jfr import Jfr
    from hsprobe.jit import Jit
    from hsprobe.layout_report import TypeLayout
    from hsprobe.libraries import Libraries
    from hsprobe.malloc import Malloc
    from hsprobe.memory import MemoryUsage
    from hsprobe.memory_growth import MemoryGrowth
    from hsprobe.nmt import Nmt
    from hsprobe.occurrences import Occurrences
    from hsprobe.packing import Pack
    from hsprobe.pauses import Pause
    from hsprobe.refs import Refs
    from hsprobe.registers import Registers, Words
    from hsprobe.resources import Resources
    from hsprobe.snapshot import Snapshot
    from hsprobe.stacks import Stacks
    from hsprobe.vm_values import VmConstants, VmObject, VmValues
    from hsprobe.waits.records import WaitGraph

T = TypeVar("T")


class Topics:
    """The part of `Vm` that reads one topic at a time."""

    identity: Identity
    core_path: str | None  # absolute; the file that was named, even if compressed
    caveats: tuple[Problem, ...]  # hold for every answer, such as that the core is truncated

    def __init__(self, context: Context) -> None:
        self._context = context
        self._session = context.session
        self.layouts = context.layouts
        self.identity = context.identity
        self.core_path = context.core_path
        self.caveats = tuple(Problem(*caveat) for caveat in context.session.caveats())

    def paused(self) -> AbstractContextManager[None]:
        """Hold a live process still, so that several calls see the same moment."""
        return self._context.paused()

    def briefly(self, work: Callable[[], T]) -> T:
        """What the function returns, with all of its calls at one moment of a live process. That
        is paused only while it is copied. The function runs several times, so it must only read.

        >>> vm.briefly(lambda: len(vm.heap.objects("java.lang.Class"))) > 100
        True
        """
        return self._context.briefly(work)

    @property
    def last_pause(self) -> Pause | None:
        """How long the latest call or block held a running JVM. None for any other target."""
        return self._context.pauser.last if self._context.pauser else None

    def info(self) -> Info:
        """What VM this is, why it stopped, and which layouts each topic uses."""
        return self.briefly(self._info)

    def _info(self) -> Info:
        source, topics = self.layouts.load(), self.layouts.of_topics()
        state = self.state()
        info = Info(**vars(self.identity), **vars(state), layout_source=source, layouts=topics)
        with suppress(Error), unwarned():  # `flags` says which of them are lost
            info = replace(info, basics=self.basics())
        if self.identity.signal or state.crash:
            # `bt` and `report` say what is missing from the stack, which this does not show.
            with suppress(Error), unwarned():
                ended = self.stacks.termination()
                if ended.ended_by and state.crash_kind in ("signal", "none", None):
                    return replace(info, ended_by=ended.ended_by, ending=str(ended))
                return replace(info, ended_by=ended.ended_by)
        return info

    def basics(self) -> Basics:
        """When it stopped, its uptime, its limits, and the machine and container as it saw them.

        >>> vm.basics().limits["heap"]
        67108864
        """
        from hsprobe.history.basics import read_basics

        return self.briefly(lambda: read_basics(self._context))

    def crash(self, *, strings: bool = False) -> Crash | None:
        """Why the process crashed, and whose code is to blame; None if it had not.
        `strings` adds a C++ exception's message."""
        from hsprobe.crash import explain

        return self.briefly(lambda: explain(self._context, strings))

    def signature(self) -> Signature:
        """A name for the crash that is equal across runs, addresses and hosts."""
        from hsprobe.crash import read_signature

        return self.briefly(lambda: read_signature(self._context))

    def libraries(self) -> Libraries:
        """The loaded libraries, with their build ids and their copies on this machine.

        >>> "libjvm.so" in [library.name for library in vm.libraries()]
        True
        """
        return _core.vm_libraries(self._session)

    def pack(self, path: StrPath, *, force: bool = False) -> Pack:
        """Write one archive of the core, or of a snapshot, and of the libraries that it needs."""
        from hsprobe.packing import write_pack

        return write_pack(self._context, path, force)

    def state(self) -> State:
        """Quicker than `info`, as it does not try each topic's layouts."""
        return _core.vm_state(self._session)

    def flags(self) -> Flags:
        """The -XX flags, each with its value and origin.

        >>> vm.flags()["MaxHeapSize"]
        67108864
        """
        return _core.vm_flags(self._session)

    def properties(self) -> Properties:
        """Java's system properties, by name."""
        return _core.vm_properties(self._session)

    def activity(self) -> Activity:
        """What the VM was in the middle of: a safepoint, a collection, or holding its locks."""
        return _core.vm_activity(self._session)

    def barriers(self) -> Barriers:
        """What the collector's barriers have recorded: cards, queues and each thread's state.

        >>> vm.barriers().value("card table", "dirty")
        102
        """
        return _core.barriers(self._session, True)

    def barrier_state(self) -> Barriers:
        """Quicker than `barriers`, as it does not count the cards."""
        return _core.barriers(self._session, False)

    def memory(self, *, search_heap: bool = True) -> MemoryUsage:
        """Every mapping, by owner. Only a search of the heap finds the direct buffers that have no
        cleaner; without it they count as malloc's.

        >>> {row.owner: row.reserved for row in vm.memory()}["Java heap"]
        67108864
        """
        from hsprobe.memory import read_usage

        return self.briefly(lambda: read_usage(self._context, search_heap))

    def waits(self) -> WaitGraph:
        """Who waits for whom, the pools of threads, and the hangs that those add up to."""
        from hsprobe.waits import read_waits

        return self.briefly(lambda: read_waits(self._context))

    def memory_since(
        self, earlier: Topics | MemoryUsage | StrPath, *, search_heap: bool = True
    ) -> MemoryGrowth:
        """How each owner's memory has grown since another core, an earlier result of `memory`, or
        the file in which `memory --json` was saved."""
        from hsprobe.memory import MemoryUsage
        from hsprobe.memory_growth import compare, load_usage

        if isinstance(earlier, Topics):
            earlier = earlier.memory(search_heap=search_heap)
        elif not isinstance(earlier, MemoryUsage):
            earlier = load_usage(earlier)
        return compare(self.memory(search_heap=search_heap), earlier)

    def disassemble(
        self,
        where: int | str | None = None,
        *,
        thread: int | str | None = None,
        frame: int | None = None,
        around: int | None = None,
        intel: bool = False,
        host_id: bool = False,
    ) -> Disassembly:
        """The machine code at an address, or of a Java method, stub or native function by name, or
        else of a thread's frame, by default where it crashed. `around` keeps that many instructions
        on each side of the address or pc. `thread` and `host_id` are as for `stacks.backtrace`.

        >>> vm.disassemble("iadd").listings[0].kind
        'interpreter'
        """
        from hsprobe.disassembly import disassemble

        return disassemble(self._context, where, thread, frame, around, intel, host_id)

    def registers(
        self,
        thread: int | str | None = None,
        *,
        words: int = 16,
        search_heap: bool = True,
        host_id: bool = False,
    ) -> Registers:
        """A thread's registers and the top words of its stack, with what each points to. After a
        fault they are those at the fault. Only a search of the heap finds the object that a value
        points into the middle of. `thread` and `host_id` are as for `stacks.backtrace`.

        >>> vm.registers("main")["rsp"].owners[0].kind
        'thread stack'
        """
        from hsprobe.registers import read_registers

        return self.briefly(
            lambda: read_registers(self._context, thread, words, search_heap, host_id)
        )

    def examine(self, address: int, *, words: int = 16, search_heap: bool = True) -> Words:
        """The words from an address on, each explained as by `registers`."""
        from hsprobe.registers import read_words

        return self.briefly(lambda: read_words(self._context, address, words, search_heap))

    def search(
        self,
        value: int | str | bytes,
        *,
        span: int = 1,
        width: int = 8,
        areas: Sequence[str] | None = None,
        limit: int = 10,
    ) -> Occurrences:
        """Where a number, a text or some bytes occur. With `span`, any of that many numbers from
        `value` on. The first `limit` hits of each area are listed, and all are counted."""
        from hsprobe.occurrences import search

        return self.briefly(lambda: search(self._context, value, span, width, areas, limit))

    def whatis(self, address: int) -> Owners:
        """What holds the address, such as an object, a class, compiled code or a stack."""
        from hsprobe.heap.owners import find_owners

        return self.briefly(lambda: find_owners(self._context, address))

    def snapshot(self, path: StrPath, *, force: bool = False) -> Snapshot:
        """Write a sparse core of a live process."""
        from hsprobe.snapshot import write_snapshot

        return write_snapshot(self._context, path, force=force)

    @property
    def refs(self) -> Refs:
        """java.lang.ref: discovered and pending references, queues, finalizers and buffers."""
        from hsprobe.refs import Refs

        return Refs(self._context)

    @property
    def malloc(self) -> Malloc:
        """The blocks and arenas of the process's allocator."""
        from hsprobe.malloc import Malloc

        return Malloc(self._context)

    @property
    def nmt(self) -> Nmt:
        """Native Memory Tracking, if the VM ran with it."""
        from hsprobe.nmt import Nmt

        return Nmt(self._context)

    @property
    def heap(self) -> Heap:
        """The Java heap: its regions and objects, and what keeps them alive."""
        from hsprobe.heap import Heap

        return Heap(self._context)

    @property
    def history(self) -> History:
        """The VM's counters and event logs, and what was under way when it stopped."""
        from hsprobe.history import History

        return History(self._context)

    @property
    def jfr(self) -> Jfr:
        """The flight recorder's buffers and events, if it ran."""
        from hsprobe.jfr import Jfr

        return Jfr(self._context)

    @property
    def stacks(self) -> Stacks:
        """Threads, their stacks and their locks."""
        from hsprobe.stacks import Stacks

        return Stacks(self._context)

    @property
    def jit(self) -> Jit:
        """The compilers' profiles and queues, and the code cache."""
        from hsprobe.jit import Jit

        return Jit(self._context)

    @property
    def classes(self) -> Classes:
        """The loaded classes, their class files and their bytecodes."""
        from hsprobe.classes import Classes

        return Classes(self._context)

    @property
    def resources(self) -> Resources:
        """What is in use of the code cache, JNI references and file descriptors."""
        from hsprobe.resources import Resources

        return Resources(self._context)

    def layout_of(self, type_name: str) -> TypeLayout:
        """A C++ type's fields, each with the source of its offset."""
        from hsprobe.layout_report import describe

        return describe(self._context, type_name)

    def vm_object(self, type_name: str, address: int) -> VmObject:
        """The fields of one of the VM's C++ objects, as far as their offsets are certain."""
        from hsprobe.vm_values import read_object

        return self.briefly(lambda: read_object(self._context, type_name, address))

    def vm_statics(self, pattern: str = "") -> VmValues:
        """The C++ statics that VMStructs lists, whose names contain the pattern or match it."""
        from hsprobe.vm_values import read_statics

        return self.briefly(lambda: read_statics(self._context, pattern))

    def vm_constants(self, pattern: str = "") -> VmConstants:
        """The C++ constants that VMStructs lists, whose names contain the pattern or match it."""
        from hsprobe.vm_values import list_constants

        return list_constants(self._context, pattern)
