"""A sparse core of a live process."""

from __future__ import annotations

import os
import time

from hsprobe import _core
from hsprobe._dataclasses import dataclass
from hsprobe._typing import Protocol
from hsprobe.context import Context
from hsprobe.files import StrPath, output_file
from hsprobe.records import Result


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
        # A pause that goes on, as in a block or a debugger, is in no log yet.
        pause = (context.pauser and context.pauser.so_far().seconds) or time.perf_counter() - start
        os.fsync(file.fileno())  # a full disk may show only now
        status = os.fstat(file.fileno())
    return Snapshot((), os.fspath(path), status.st_size, status.st_blocks * 512, round(pause, 4))
