"""The heap's growth since another core or a saved histogram."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from hsprobe import _core
from hsprobe._dataclasses import dataclass, replace
from hsprobe._typing import TYPE_CHECKING, Protocol
from hsprobe.heap.baseline import Counts
from hsprobe.heap.holders import HeldPath, Holder
from hsprobe.heap.views import TYPE_NAMES
from hsprobe.records import Address, Problem, Result

if TYPE_CHECKING:
    from hsprobe.heap import Heap
    from hsprobe.heap.records import Histogram

MOST_NEW_HOLDERS = 16

# A hidden class's address and a lambda's number differ between two runs.
_VARYING = re.compile(r"(?<=\$\$Lambda)\$\d+|[/+](?:0x[0-9a-f]+|\d+)(?=;?$)")
_CODES = {text: code for code, text in TYPE_NAMES.items()}


class HasHeap(Protocol):
    """A Vm."""

    @property
    def heap(self) -> Heap:
        """Its heap."""


@dataclass(frozen=True)
class ClassGrowth:
    """The classes of one name, whichever loaders defined them."""

    name: str
    instances: int
    bytes: int
    instances_growth: int | None  # None if the baseline leaves the class out
    bytes_growth: int  # then the least that it can be


@dataclass(frozen=True)
class HolderGrowth:
    """The objects whose paths from the roots pass this field, and no later holder."""

    name: str  # "com.shop.Shop.carts", or for a root "frame: java.util.ArrayList"
    is_root: bool
    objects: int
    bytes: int
    objects_growth: int
    bytes_growth: int
    address: Address | None  # of the largest object that it holds now
    path: HeldPath | None  # to that, for the first few that grew


@dataclass(frozen=True)
class Diff(Result):
    """Only what changed is listed, from the most growth to the most shrinkage."""

    instances: int
    bytes: int
    instances_growth: int | None  # None if the baseline has no total
    bytes_growth: int | None
    live: bool  # only reachable objects were counted here
    baseline_live: bool
    is_baseline_live_assumed: bool  # a histogram's text seldom says
    classes: tuple[ClassGrowth, ...]
    holders: tuple[HolderGrowth, ...] | None  # None against a histogram
    notes: tuple[str, ...]  # on how far the two can be compared


def counts_of(histogram: Histogram) -> Counts:
    """As if it had been saved."""
    rows = [(row.name, row.instances, row.bytes) for row in histogram]
    return Counts(rows, (histogram.instances, histogram.bytes), histogram.reachable_only)


def _lasting_name(name: str) -> str:
    element = name.rstrip("[]")
    if element != name:  # as jhsdb and `jmap -F` write arrays
        name = "[" * name.count("[]") + _CODES.get(element, f"L{element};")
    return _VARYING.sub("", name)


def _without_fillers(counts: Counts) -> Counts:
    """They are the collector's dead space, which even jcmd's live histogram lists."""
    fillers = [row for row in counts.rows if "jdk.internal.vm.Filler" in row[0]]
    rows = [row for row in counts.rows if row not in fillers]
    total = counts.total and (
        counts.total[0] - sum(row[1] for row in fillers),
        counts.total[1] - sum(row[2] for row in fillers),
    )
    return replace(counts, rows=rows, total=total)


def _by_name(counts: Counts) -> dict[str, tuple[int, int]]:
    merged: dict[str, tuple[int, int]] = {}
    for name, instances, size in counts.rows:
        key = _lasting_name(name)
        so_far = merged.get(key, (0, 0))
        merged[key] = so_far[0] + instances, so_far[1] + size
    return merged


def _classes(before: Counts, now: Counts) -> list[ClassGrowth]:
    old, new, is_complete = _by_name(before), _by_name(now), before.is_complete
    smallest = min((size for _, _, size in before.rows), default=0)
    row_counts = Counter(_lasting_name(name) for name, _, _ in now.rows)
    rows = []
    for name in {**new, **old}:
        instances, size = new.get(name, (0, 0))
        earlier = old.get(name, (0, 0))
        if is_complete or (name in old and row_counts[name] < 2):
            if earlier != (instances, size):
                growth = instances - earlier[0], size - earlier[1]
                rows.append(ClassGrowth(name, instances, size, *growth))
        elif before.is_top and before.rows:
            # Each of its rows that was left out had no more than the last that is listed.
            least = size - earlier[1] - smallest * row_counts[name]
            rows += [ClassGrowth(name, instances, size, None, least)] * (least > 0)
    return sorted(rows, key=lambda row: (-row.bytes_growth, row.name))


def _notes(before: Counts, now: Counts) -> Iterator[str]:
    kind, other = ("live", "whole") if before.live else ("whole", "live")
    if before.live != now.live:
        verb = "seems to be" if before.is_live_assumed else "is"
        effect = "garbage shows as growth" if before.live else "its garbage hides growth"
        yield f"The baseline {verb} a {kind} histogram and this is a {other} one, so {effect}."
    elif before.is_live_assumed:
        maker = "jcmd" if before.live else "`jmap -histo` or `heap histo`"
        option = "--all" if before.live else "--live"
        yield (
            "The baseline does not say whether it is live or has garbage too. It looks like a "
            f"{kind} one from {maker}; if it is {other}, add {option}."
        )
    if not before.is_complete:
        rest = "For the others, the least growth is given" if before.is_top else "No others count"
        yield f"The baseline is not complete: it has {len(before.rows):,} classes. {rest}."


def compare(before: Counts, now: Counts, problems: tuple[Problem, ...]) -> Diff:
    """By class."""
    before, now = _without_fillers(before), _without_fillers(now)
    instances, size = now.total or (0, 0)
    return Diff(
        problems,
        instances,
        size,
        instances - before.total[0] if before.total else None,
        size - before.total[1] if before.total else None,
        now.live,
        before.live,
        before.is_live_assumed,
        tuple(_classes(before, now)),
        None,
        tuple(_notes(before, now)),
    )


def of_baseline(problems: tuple[Problem, ...]) -> tuple[Problem, ...]:
    """So that nobody looks for them in the wrong core."""
    return tuple(replace(each, what=f"{each.what} in the baseline") for each in problems)


def _is_holder(before: int, now: int) -> bool:
    """A field of which there are ever more belongs to what grows, and not to what holds that."""
    return max(before, now) <= 1 or abs(now - before) <= min(
        min(before, now) // 4, MOST_NEW_HOLDERS
    )


def with_holders(diff: Diff, before: _core.Session, now: _core.Session, paths: int) -> Diff:
    """Add the growth by holder, with a path for the first `paths`."""
    listed = [_core.heap_path_fields(session).fields for session in (before, now)]
    old_count, new_count = (Counter({f.name: f.count for f in fields}) for fields in listed)
    shares = [
        _core.heap_holders(
            session, bytes(_is_holder(old_count[f.name], new_count[f.name]) for f in fields)
        )
        for session, fields in zip((before, now), listed)
    ]
    problems = [*diff.problems, *of_baseline(shares[0].problems), *shares[1].problems]
    old, new = ({each.name: each for each in share.holders} for share in shares)
    rows = []
    for name, known in {**old, **new}.items():
        absent = Holder(name, known.is_root, 0, 0, Address(0))
        earlier, later = old.get(name, absent), new.get(name, absent)
        growth = later.objects - earlier.objects, later.bytes - earlier.bytes
        if any(growth):
            sizes = later.objects, later.bytes, *growth
            rows.append(HolderGrowth(name, known.is_root, *sizes, later.example or None, None))
    rows.sort(key=lambda row: (-row.bytes_growth, row.name))
    for index, row in enumerate(rows[:paths]):
        if row.address and row.bytes_growth > 0:
            found = _core.heap_held_path(now, row.address)
            rows[index] = replace(row, path=found.path)
            problems += found.problems
    notes = diff.notes + ("Holders count reachable objects only.",) * (not diff.live)
    return replace(diff, problems=tuple(dict.fromkeys(problems)), holders=tuple(rows), notes=notes)
