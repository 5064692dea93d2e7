"""The limits that the kernel set, where they can be told."""

from __future__ import annotations

import resource
from collections.abc import Iterator

from hsprobe._typing import TYPE_CHECKING
from hsprobe.records import human_size
from hsprobe.report.native_memory import MEMORY
from hsprobe.report.stop import STOP

if TYPE_CHECKING:
    from hsprobe.report.section import Reader


def _soft_limit(reader: Reader, which: int) -> int | None:
    """A core does not record it."""
    identity = reader.vm.identity
    if identity.kind != "process":
        return None
    try:
        limit = resource.prlimit(identity.pid, which)[0]
    except OSError:
        return None
    return None if limit == resource.RLIM_INFINITY else limit


def address_space(reader: Reader) -> int | None:
    return _soft_limit(reader, resource.RLIMIT_AS)


def processes(reader: Reader) -> int | None:
    return _soft_limit(reader, resource.RLIMIT_NPROC)


def descriptors(reader: Reader) -> int | None:
    return _soft_limit(reader, resource.RLIMIT_NOFILE)


def memory(reader: Reader) -> tuple[int | None, str | None]:
    """How much the process may touch, and what says so."""
    stop = reader.get(STOP)
    machine = stop.basics.machine if stop and stop.basics else None
    if machine is None:
        return None, None
    if machine.container_memory:
        return machine.container_memory, "the container"
    return machine.memory, "the machine"


def address_space_lines(reader: Reader) -> Iterator[str]:
    usage, limit = reader.get(MEMORY), address_space(reader)
    if usage and usage.rows:
        top = max(usage, key=lambda row: row.reserved)
        allowed = f" of the {human_size(limit)} that ulimit -v allows" if limit else ""
        yield (
            f"{human_size(usage.total.reserved)} of address space is taken{allowed}, "
            f"{human_size(top.reserved)} of it by {top.owner}"
        )
