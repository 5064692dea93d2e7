"""The first and the last line of jstack's dump: its date, and the counts of JNI's handles."""

from __future__ import annotations

import time
from contextlib import suppress
from datetime import datetime

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import Error
from hsprobe.stacks.records import Threads

if TYPE_CHECKING:
    from hsprobe.vm import Vm


@dataclass(frozen=True)
class DatedThreads(Threads):
    """Each is None where the VM does not tell it."""

    time: str | None = None  # ISO 8601, in this machine's zone
    jni_global_refs: int | None = None
    jni_weak_refs: int | None = None


def read_dated(vm: Vm, *, search_heap: bool) -> DatedThreads:
    moment = global_refs = weak_refs = None
    with vm.paused():
        dump = vm.stacks.threads(search_heap=search_heap)
        with suppress(Error):
            handles = vm.stacks.jni_handles()
            global_refs, weak_refs = handles.global_refs, handles.weak_refs
        clock = vm.history.clock()
    if clock.started and clock.uptime:
        seconds = clock.started + clock.uptime
        if vm.identity.kind == "process":  # the VM's next timer can lie ahead
            seconds = min(seconds, time.time())
        with suppress(ValueError, OverflowError):
            moment = datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")
    return DatedThreads(
        **vars(dump), time=moment, jni_global_refs=global_refs, jni_weak_refs=weak_refs
    )
