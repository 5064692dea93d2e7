"""The section on the process's memory."""

from __future__ import annotations

from hsprobe._typing import TYPE_CHECKING
from hsprobe.report.section import Block, Reader, Section

if TYPE_CHECKING:
    from hsprobe.memory import MemoryUsage, Row

LARGE_BYTES, LARGE_SHARE = 128 << 20, 0.25


def _read_memory(reader: Reader) -> MemoryUsage:
    return reader.take(reader.vm.memory())


def _memory(usage: MemoryUsage) -> Block:
    return Block(list(usage.notes()), *usage.table())


MEMORY = Section("memory", "Memory", _read_memory, _memory)


def written(row: Row) -> int:
    """The one measure that a core and its live process share."""
    return row.committed if row.touched is None else row.touched


def is_large(memory: MemoryUsage | None, size: float) -> bool:
    """Whether so much outside the Java heap is worth a conclusion, though nothing has failed."""
    return memory is not None and size >= max(LARGE_BYTES, LARGE_SHARE * written(memory.total))
