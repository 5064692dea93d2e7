"""A sparse core of a live process."""

from __future__ import annotations

import os
import time

from hsprobe import _core
from hsprobe._dataclasses import dataclass
from hsprobe._typing import Protocol
from hsprobe.context import Context
from hsprobe.errors import Error
from hsprobe.files import StrPath, large_scratch_file, output_file
from hsprobe.records import Result
from hsprobe.search import Search


@dataclass(frozen=True)
class Snapshot(Result):
    path: str
    size: int
    size_on_disk: int
    pause_seconds: float


class OpenVm(Protocol):
    _context: Context


def write_snapshot(vm: OpenVm | Context, path: StrPath, *, force: bool = False) -> Snapshot:
    """Write a core that gdb, lldb and hsprobe open. The process runs on afterwards."""
    context = vm if isinstance(vm, Context) else vm._context
    with output_file(path, force=force) as file:
        start = time.perf_counter()
        _core.write_snapshot(context.session, file.fileno(), os.fsencode(path))
        pause = time.perf_counter() - start
        os.fsync(file.fileno())  # a full disk may show only now
        status = os.fstat(file.fileno())
    return Snapshot((), os.fspath(path), status.st_size, status.st_blocks * 512, round(pause, 4))


def open_snapshot(context: Context, pid: int, search: Search) -> _core.Session | None:
    """A snapshot in a temporary file. None if there is no room for one, or it cannot be made."""
    try:
        with open(f"/proc/{pid}/statm", encoding="ascii") as sizes:
            resident = int(sizes.read().split()[1]) * os.sysconf("SC_PAGESIZE")
        file, folder = large_scratch_file()
        with file:
            disk = os.fstatvfs(file.fileno())
            if disk.f_bavail * disk.f_frsize < 2 * resident:
                return None
            _core.write_snapshot(context.session, file.fileno(), os.fsencode(folder))
            return _core.open_core(file.fileno(), "the snapshot", None, search.folders())
    except (OSError, Error):
        return None
