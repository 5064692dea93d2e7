"""Opens a JVM."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Callable

from hsprobe import _core
from hsprobe.errors import InputError
from hsprobe.records import Problem
from hsprobe.unpacking import core_file
from hsprobe.vm import StrPath, Vm


@dataclass(frozen=True)
class Search:
    """Where to look for the target's files and layouts, before the places that it recorded."""

    layout: StrPath | None = None
    debug_dirs: tuple[StrPath, ...] = ()
    jdks: tuple[StrPath, ...] = ()
    sysroots: tuple[StrPath, ...] = ()

    @staticmethod
    def of(
        layout: StrPath | None,
        debug_dirs: Sequence[StrPath],
        jdk: StrPath | None,
        sysroot: StrPath | None,
    ) -> Search:
        for option, folder in (("--jdk", jdk), ("--sysroot", sysroot)):
            if folder is not None and not os.path.isdir(folder):
                raise InputError(f"{option}: {os.fspath(folder)} is not a directory")
        return Search(
            layout, tuple(debug_dirs), (jdk,) if jdk else (), (sysroot,) if sysroot else ()
        )

    def folders(self) -> tuple[list[bytes], list[bytes]]:
        """The roots and the JDKs, for the C core. They hold if the working directory changes."""
        roots, jdks = (
            [os.fsencode(os.path.abspath(folder)) for folder in group]
            for group in (self.sysroots, self.jdks)
        )
        return roots, jdks


class FoundVm(Vm):
    """A Vm that remembers how it was found."""

    core_path: str | None = None  # absolute; the file that was named, though it be compressed

    def __init__(self, session: _core.Session, search: Search, pid: int | None = None) -> None:
        roots = [*search.sysroots, *([f"/proc/{pid}/root"] if pid else [])]
        inside = [os.path.join(root, "usr/lib/debug") for root in roots if not _is_our_root(root)]
        debug_dirs = [*search.debug_dirs, *filter(os.path.isdir, inside)]
        super().__init__(session, layout=search.layout, debug_dirs=debug_dirs)
        self._search = search
        # What holds for every answer, such as that the core is truncated.
        self.caveats = tuple(Problem(*caveat) for caveat in session.caveats())

    def open_another(self, core: StrPath) -> Vm:
        return search_core(core, self._search)


def _is_our_root(folder: StrPath) -> bool:
    try:
        return os.path.samefile(folder, "/")
    except OSError:
        return False


def search_core(path: StrPath, search: Search, keep: StrPath | None = None) -> FoundVm:
    with core_file(os.fspath(path), keep) as (fd, damage):
        vm = FoundVm(_core.open_core(fd, path, damage, search.folders()), search)
    vm.core_path = os.path.abspath(path)
    return vm


def search_process(pid: int, search: Search, *, held: bool = False) -> FoundVm:
    if not 0 < pid < 1 << 31:
        raise InputError(f"there is no process {pid}. `jcmd -l` lists the running JVMs")
    return FoundVm(_core.open_process(pid, held, search.folders()), search, pid)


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
    """
    return search_core(path, Search.of(layout, debug_dirs, jdk, sysroot), keep)


def attach(
    pid: int,
    *,
    jdk: StrPath | None = None,
    sysroot: StrPath | None = None,
    layout: StrPath | None = None,
    debug_dirs: Sequence[StrPath] = (),
) -> Vm:
    """Open a live process. It runs on between calls."""
    return search_process(pid, Search.of(layout, debug_dirs, jdk, sysroot))


debugger_vm: Callable[[], Vm] | None = None  # set by the plugin


def current() -> Vm:
    """The JVM that the debugger has stopped. It is closed when the process resumes."""
    if debugger_vm is None:
        raise InputError("hsprobe.current() works in a debugger. Use open_core() or attach() here")
    return debugger_vm()
