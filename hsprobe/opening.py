"""Opens a JVM."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe import _core
from hsprobe._typing import Callable
from hsprobe.errors import InputError
from hsprobe.files import StrPath
from hsprobe.search import Search
from hsprobe.vm import Vm, search_core


def search_process(
    pid: int, search: Search, *, held: bool = False, max_pause: float | None = None
) -> Vm:
    if not 0 < pid < 1 << 31:
        raise InputError(f"there is no process {pid}. `jcmd -l` lists the running JVMs")
    if max_pause is not None and not max_pause > 0:
        raise InputError("the limit of a pause must be more than 0")
    session = _core.open_process(pid, held, search.folders())
    return Vm(session, search, pid, is_running=not held, max_pause=max_pause)


def open_core(
    path: StrPath,
    *,
    jdk: StrPath | None = None,
    sysroot: StrPath | None = None,
    keep: StrPath | None = None,
    layout: StrPath | None = None,
    debug_dirs: Sequence[StrPath] = (),
) -> Vm:
    """Open a core from the kernel or from gcore, plain, compressed or alone in an archive.

    `jdk` is a copy of the JDK that ran, and `sysroot` one of the whole file system. A packed core
    is unpacked to a temporary file, or to `keep`.

    >>> with hsprobe.open_core("core") as vm:
    ...     print(vm.state().collector)
    G1
    """
    return search_core(path, Search.of(layout, debug_dirs, jdk, sysroot), keep)


def attach(
    pid: int,
    *,
    jdk: StrPath | None = None,
    sysroot: StrPath | None = None,
    layout: StrPath | None = None,
    debug_dirs: Sequence[StrPath] = (),
    max_pause: float | None = None,
) -> Vm:
    """Open a live process. It runs on between calls. A call or a `paused()` block that would hold
    it for more than `max_pause` seconds resumes it, and raises PauseLimitError.

    >>> with hsprobe.attach(pid) as vm, vm.paused():
    ...     print(vm.heap.histogram().instances)
    77241
    """
    return search_process(pid, Search.of(layout, debug_dirs, jdk, sysroot), max_pause=max_pause)


debugger_vm: Callable[[], Vm] | None = None  # set by the plugin


def current() -> Vm:
    """The JVM that the debugger has stopped. It is closed when the process resumes."""
    if debugger_vm is None:
        raise InputError("hsprobe.current() works in a debugger. Use open_core() or attach() here")
    return debugger_vm()
