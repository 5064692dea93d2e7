"""Each section of a report, and each source of conclusions.

A section's name is a field of `Triage`. A source reads those fields alone, never the target.
"""

from __future__ import annotations

from collections.abc import Iterable

from hsprobe._typing import Any, Callable
from hsprobe.report import (
    consistency,
    crash,
    exhaustion,
    heap,
    native_memory,
    recent,
    references,
    stop,
    threads,
    waits,
)
from hsprobe.report.exhaustion import leaks
from hsprobe.report.records import Triage, Verdict
from hsprobe.report.section import Section

# In the order shown.
SECTIONS: tuple[Section[Any], ...] = (
    stop.STOP,
    crash.CRASH,
    crash.SIGNATURE,
    stop.STACK,
    waits.WAITS,
    threads.THREADS,
    exhaustion.RESOURCES,
    heap.GC,
    native_memory.MEMORY,
    heap.CLASSES,
    leaks.LEAKS,
    references.REFERENCES,
    references.DISCOVERED,
    recent.EVENTS,
    consistency.CHECK,
    stop.STRINGS,
)

# This order decides between conclusions of one rank.
SOURCES: tuple[Callable[[Triage], Iterable[Verdict]], ...] = (
    crash.conclude,
    stop.conclude,
    consistency.conclude,
    waits.conclude,
    references.conclude,
)
