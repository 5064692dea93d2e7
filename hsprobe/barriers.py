"""What `vm.barriers()` gives."""

from __future__ import annotations

from hsprobe._dataclasses import dataclass
from hsprobe.records import Address, Problem, Result


@dataclass(frozen=True)
class Counter:
    group: str
    name: str
    value: int
    address: Address | None = None  # where the VM keeps it
    is_mask: bool = False


@dataclass(frozen=True)
class QueueSet:
    """The buffers that threads have filled and handed in."""

    name: str  # "SATB" or "dirty card"
    address: Address  # of the recorded count
    recorded: int
    counts_entries: bool  # `recorded` is of entries and not of buffers
    buffers: int
    entries: int
    buffer_capacity: int
    active: int | None


@dataclass(frozen=True)
class ThreadState:
    """A Java thread's own part. What this collector lacks is None."""

    name: str | None
    thread: Address
    address: Address | None
    satb_active: int | None
    satb_entries: int | None
    dirty_cards: int | None
    card_table_base: int | None
    gc_state: int | None
    load_bad_mask: int | None
    buffered_stores: int | None


@dataclass(frozen=True)
class Barriers(Result):
    collector: str
    counters: tuple[Counter, ...]
    sets: tuple[QueueSet, ...]
    threads: tuple[ThreadState, ...]

    def value(self, group: str, name: str) -> int | None:
        """The counter of that name in that group; None if this collector has none."""
        return next((c.value for c in self.counters if (c.group, c.name) == (group, name)), None)


def with_totals(
    collector: str,
    counters: tuple[Counter, ...],
    sets: tuple[QueueSet, ...],
    threads: tuple[ThreadState, ...],
    problems: tuple[Problem, ...],
) -> Barriers:
    """Each set's figures are counters too."""
    totals = []
    for each in sets:
        own = (t.satb_entries if each.name == "SATB" else t.dirty_cards for t in threads)
        unit = "entries" if each.counts_entries else "buffers"
        figures = {
            "active": each.active,
            "completed buffers": each.buffers,
            "completed entries": each.entries,
            "entries in Java threads": sum(filter(None, own)),
        }
        group = f"{each.name} queues"
        totals += [Counter(group, name, n) for name, n in figures.items() if n is not None]
        totals.append(Counter(group, f"recorded {unit}", each.recorded, each.address))
    return Barriers(problems, collector, (*counters, *totals), sets, threads)
