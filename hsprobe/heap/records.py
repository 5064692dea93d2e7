"""What `vm.heap` gives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._dataclasses import dataclass
from hsprobe.heap.paths import RootPath as RootPath
from hsprobe.heap.paths import Step as Step
from hsprobe.heap.views import TYPE_NAMES as TYPE_NAMES
from hsprobe.heap.views import Inspection as Inspection
from hsprobe.heap.views import Primitive as Primitive
from hsprobe.heap.views import Slot as Slot
from hsprobe.heap.views import View as View
from hsprobe.heap.views import slot_from_bits as slot_from_bits
from hsprobe.heap.views import type_name as type_name
from hsprobe.heap.views import value_of as value_of
from hsprobe.records import Address, Result


@dataclass(frozen=True)
class Region:
    """A generation's space, a region or a page."""

    index: int
    start: Address
    end: Address
    type: str
    generation: str | None
    used: int
    live: int | None  # by the collector's last marking, where it keeps that


@dataclass(frozen=True)
class Regions(Result):
    collector: str
    collections: int
    collecting: bool  # the VM was in a collection's pause
    regions: tuple[Region, ...]

    def __iter__(self) -> Iterator[Region]:
        return iter(self.regions)

    def by_type(self) -> list[tuple[str, int, int, int]]:
        """Each type with its number of regions, their capacity and their used bytes."""
        groups: dict[str, list[Region]] = {}
        for region in self:
            groups.setdefault(region.type, []).append(region)
        return [
            (name, len(group), sum(r.end - r.start for r in group), sum(r.used for r in group))
            for name, group in sorted(groups.items())
        ]

    def fullest(self, most: int) -> list[Region]:
        """For a map: all the regions, or the fullest of each run of neighbours if too many."""
        step = max(-(-len(self.regions) // most), 1)
        runs = (self.regions[at : at + step] for at in range(0, len(self.regions), step))
        return [max(run, key=lambda region: region.used) for run in runs]


@dataclass(frozen=True)
class ClassCount:
    name: str
    module: str | None
    address: Address  # of the Klass
    instances: int
    bytes: int


@dataclass(frozen=True)
class Histogram(Result):
    instances: int
    bytes: int
    reachable_only: bool
    classes: tuple[ClassCount, ...]

    def __iter__(self) -> Iterator[ClassCount]:
        return iter(self.classes)


@dataclass(frozen=True)
class Found(Result):
    addresses: Sequence[Address]
    words: Sequence[int] = ()  # the same, if given, and quicker to read


@dataclass(frozen=True)
class DumpTotals(Result):
    objects: int
    bytes: int  # before compression


@dataclass(frozen=True)
class Written(DumpTotals):
    cleared_references: int


@dataclass(frozen=True)
class Dump(DumpTotals):
    path: str
    cleared_references: int = 0  # written as null, since the dump lacks their objects
    redacted: bool = False


@dataclass(frozen=True)
class Owner:
    kind: str
    description: str | None
    start: Address
    size: int | None


@dataclass(frozen=True)
class Owners(Result):
    """What an address belongs to, the innermost first. Empty if it is not mapped."""

    owners: tuple[Owner, ...]


@dataclass(frozen=True)
class Anomaly:
    rule: str
    address: Address
    message: str
    excuse: str | None  # the JSON key of `why_transient`

    @property
    def why_transient(self) -> str | None:
        """Why a sound VM could show this for a moment; None if it could not."""
        return self.excuse


@dataclass(frozen=True)
class Audit(Result):
    anomalies: tuple[Anomaly, ...]
    barriers_skipped: str | None
