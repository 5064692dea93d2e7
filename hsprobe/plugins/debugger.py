"""What the gdb and lldb plugins share: finding the target, and keeping it while it stands still."""

from __future__ import annotations

import os
import shlex
from abc import abstractmethod
from argparse import Namespace
from collections.abc import Hashable, Sequence
from contextlib import suppress

import hsprobe.opening
from hsprobe import _core
from hsprobe.commands.parsing import Grammar
from hsprobe.commands.runner import NO_ANSWER, FrontEnd
from hsprobe.errors import InputError
from hsprobe.vm import StrPath, Vm

# HotSpot handles these itself: null checks, safepoints, division, closed pipes, suspension, thread
# dumps and attaching, and waking blocked I/O.
HOTSPOT_SIGNALS = (
    "SIGSEGV",
    "SIGBUS",
    "SIGFPE",
    "SIGILL",
    "SIGPIPE",
    "SIGXFSZ",
    "SIGUSR2",
    "SIGQUIT",
)
WAKEUP_SIGNAL = 62

NO_TARGET = "there is no process or core. Load a core, or attach to a JVM"


class Debugger(FrontEnd):
    grammar = Grammar("jvm")

    def __init__(self) -> None:
        self._vm: Vm | None = None
        self._opened_for: Hashable = None
        hsprobe.opening.debugger_vm = self.vm

    @abstractmethod
    def stop_identity(self) -> Hashable:
        """Differs whenever the target or its memory may. Raises InputError if there is no stop."""

    @abstractmethod
    def pid(self) -> int: ...

    @abstractmethod
    def core_path(self) -> str | None: ...

    @abstractmethod
    def is_local_process(self) -> bool: ...

    @abstractmethod
    def read_memory(self, address: int, size: int) -> bytes | None: ...

    @abstractmethod
    def mapped_files(self) -> list[tuple[int, int, int, str]]:
        """Start, end, file offset and path."""

    def debug_dirs(self) -> list[str]:
        return []

    def forget_vm(self) -> None:
        vm, self._vm = self._vm, None
        if vm:
            vm.close()

    def vm(self, layout: StrPath | None = None, debug_dirs: Sequence[StrPath] = ()) -> Vm:
        debug_dirs = (*debug_dirs, *filter(os.path.isdir, self.debug_dirs()))
        wanted = (self.stop_identity(), debug_dirs)
        # A given profile is read anew each time, as the user may be editing it.
        if self._vm is None or self._vm.closed or layout or wanted != self._opened_for:
            self.forget_vm()
            self._vm = Vm(self._open_session(), layout=layout, debug_dirs=debug_dirs)
            self._opened_for = None if layout else wanted
        return self._vm

    def open_vm(self, options: Namespace) -> Vm:
        return self.vm(options.layout, options.debug_dir)

    def run_line(self, line: str) -> int:
        try:
            words = shlex.split(line)
        except ValueError as error:
            self.say(f"cannot split the command into words: {error}")
            return NO_ANSWER
        return self.run(words or ["help"])

    def _open_session(self) -> _core.Session:
        core = self.core_path()
        if core:
            return _core.open_core(core)
        if self.is_local_process():
            # Yama may let only the debugger's own server read the process.
            with suppress(InputError):
                return _core.open_process(self.pid(), True)
        return _core.open_remote(self.pid(), self.read_memory, self.mapped_files())
