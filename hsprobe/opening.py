"""Opens a JVM."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Callable

from hsprobe import _core
from hsprobe.errors import InputError
from hsprobe.vm import StrPath, Vm


def open_core(
    path: StrPath, *, layout: StrPath | None = None, debug_dirs: Sequence[StrPath] = ()
) -> Vm:
    """Open a core file from the kernel or from gcore."""
    return Vm(_core.open_core(path), layout=layout, debug_dirs=debug_dirs)


def attach(pid: int, *, layout: StrPath | None = None, debug_dirs: Sequence[StrPath] = ()) -> Vm:
    """Open a live process. It runs on between calls."""
    if not 0 < pid < 1 << 31:
        raise InputError(f"there is no process {pid}. `jcmd -l` lists the running JVMs")
    return Vm(_core.open_process(pid, False), layout=layout, debug_dirs=debug_dirs)


debugger_vm: Callable[[], Vm] | None = None  # set by the plugin


def current() -> Vm:
    """The JVM that the debugger has stopped. It is closed when the process resumes."""
    if debugger_vm is None:
        raise InputError("hsprobe.current() works in a debugger. Use open_core() or attach() here")
    return debugger_vm()
