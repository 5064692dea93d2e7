"""Threads, their stacks and their locks: `vm.stacks`."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.stacks.architecture import Architecture
    from hsprobe.stacks.backtraces import Backtraces, Code
    from hsprobe.stacks.groups import Groups
    from hsprobe.stacks.handles import JniHandles
    from hsprobe.stacks.records import Threads
    from hsprobe.stacks.termination import Termination

LARGEST_ID = (1 << 31) - 1


def __getattr__(name: str) -> tuple[str, ...]:
    """REGISTERS, as `unwind` takes them on x86-64. `Stacks.architecture` has the target's own."""
    if name != "REGISTERS":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _core.describe_architecture(None).registers


class Stacks:
    def __init__(self, context: Context) -> None:
        self._context = context  # keeps the layouts alive, which the session holds weakly
        self._session = context.session

    @property
    def architecture(self) -> Architecture:
        """The target's CPU, with the names of its registers."""
        return _core.describe_architecture(self._session)

    def threads(self, *, search_heap: bool = True) -> Threads:
        """A thread dump. Only a search of the heap finds the unmounted virtual threads, and the
        java.util.concurrent locks that nobody waits for.

        >>> [thread.name for thread in vm.stacks.threads().threads[:3]]
        ['main', 'Reference Handler', 'Finalizer']
        """
        return _core.stacks_threads(self._session, search_heap)

    def groups(self, *, search_heap: bool = True) -> Groups:
        """The same, with the threads that are in one state at the same lines folded."""
        return _core.stacks_groups(self._session, search_heap)

    def is_heap_search_worthwhile(self) -> bool:
        """False if the heap is large and the VM has never had a virtual thread. Then a search
        would take long, and add only the synchronizers that nobody waits for."""
        return _core.stacks_is_search_worthwhile(self._session)

    def jni_handles(self) -> JniHandles:
        """How many JNI global and weak global references exist, as a thread dump ends with."""
        return _core.stacks_jni_handles(self._session)

    def backtrace(
        self, thread: int | str | None = None, *, with_locals: bool = False, host_id: bool = False
    ) -> Backtraces:
        """Native and Java frames of the thread with that kernel id, or of those with that name,
        or with the only name that it is a part of. A virtual thread can also be named "#ID".
        The default is the crashed thread, or `main`.

        For a JVM in a container, an id is its own nid. With `host_id` it is the debugger's."""
        name, os_id = (thread, 0) if isinstance(thread, str) else (None, thread or 0)
        if thread is None or 0 < os_id <= LARGEST_ID or (name and name.isprintable()):
            os_id = -os_id if host_id else os_id
            found = _core.stacks_backtraces(self._session, False, with_locals, False, os_id, name)
            if found.threads:
                return found
        from hsprobe.stacks.short_names import complete_name

        names = []
        if name:
            dump = self.threads(search_heap=False)
            names = [each.name or "" for each in dump.threads] + [
                each.name or "" for each in dump.vm_threads
            ]
        return self.backtrace(complete_name(str(thread), names), with_locals=with_locals)

    def backtraces(self, *, with_locals: bool = False, symbols: bool = True) -> Backtraces:
        """Those of all threads. Without `symbols`, no thread or native frame is named."""
        return _core.stacks_backtraces(self._session, True, with_locals, not symbols, 0, None)

    def termination(self) -> Termination:
        """What ended the process, and in which thread, whether or not the VM reported it.

        >>> print(vm.stacks.termination())
        glibc aborted: free(): double free detected in tcache 2
        """
        return _core.stacks_termination(self._session)

    def unwind(
        self, registers: Sequence[int], *, interrupted: bool, with_locals: bool = False
    ) -> Backtraces:
        """For a debugger: the frames from generated code on, given `architecture.registers`.
        `interrupted` means that the pc is no return address."""
        import struct

        packed = struct.pack(f"{len(registers)}Q", *(value % (1 << 64) for value in registers))
        return _core.stacks_unwind(self._session, packed, interrupted, with_locals)

    def code_ranges(self) -> tuple[range, ...]:
        """The addresses that are reserved for generated code."""
        return _core.stacks_code_ranges(self._session)

    def describe(self, address: int) -> Code:
        """The method, inlining chain and line at a pc, or the Method at an address."""
        return _core.stacks_describe(self._session, address)
