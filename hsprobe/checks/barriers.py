"""Rules for the barriers' queues and per-thread state, and for Graal's counters."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hsprobe._typing import TYPE_CHECKING
from hsprobe.checks import Evidence, Violation, error, error_unless, rule
from hsprobe.errors import UnavailableError

if TYPE_CHECKING:
    from hsprobe.barriers import Barriers, Counter

MOST_GC_THREADS = 256

# Threads add to Graal's counters without a lock and lose each other's updates.
GRAAL_TOLERANCE = 0.25
GRAAL_SLACK = 1000
STAGES = ("Attempted", "EffectiveAfterXOR", "EffectiveAfterNull", "Effective", "Executed")
STAGED = re.compile(f"(.*?)({'|'.join(STAGES)})(.*Barrier)")
BARRIER_PREFIXES = {
    "g1": ("G1",),
    "serial": ("Serial", "Parallel", "CMS"),
    "shenandoah": ("Shenandoah",),
}


def _barriers(evidence: Evidence) -> Barriers:
    return evidence.read(evidence.vm.barrier_state)


def _check_set(evidence: Evidence, name: str) -> Iterator[Violation]:
    barriers = _barriers(evidence)
    sets = [each for each in barriers.sets if each.name == name]
    if not sets:
        raise UnavailableError(f"this VM's {barriers.collector} has no {name} queues")
    for each in sets:
        unit, walked = (
            ("entries", each.entries) if each.counts_entries else ("buffers", each.buffers)
        )
        if each.recorded == walked:
            continue
        # Each thread can be between the count and the list with one buffer. A pause takes them all.
        in_flight = (len(barriers.threads) + MOST_GC_THREADS) * (
            each.buffer_capacity if each.counts_entries else 1
        )
        racing = abs(each.recorded - walked) <= in_flight or evidence.activity.safepoint != "none"
        message = f"the {name} queue set records {each.recorded} {unit} and its list holds {walked}"
        yield error_unless(evidence.activity.why_busy if racing else None, each.address, message)


@rule("barriers.satb-count")
def satb_count(evidence: Evidence) -> Iterator[Violation]:
    """The SATB set's count equals the buffers on its list"""
    return _check_set(evidence, "SATB")


@rule("barriers.card-count")
def card_count(evidence: Evidence) -> Iterator[Violation]:
    """The dirty card set's count equals what its lists hold"""
    return _check_set(evidence, "dirty card")


def _check_threads(
    evidence: Evidence, key: str, wanted: int | None, what: str, why_transient: str | None
) -> Iterator[Violation]:
    barriers = _barriers(evidence)
    values = [(each, vars(each)[key]) for each in barriers.threads if vars(each)[key] is not None]
    if wanted is None or not values:
        raise UnavailableError(f"this VM's {barriers.collector} keeps no {what} in threads")
    for thread, value in values:
        if value != wanted:
            message = f'thread "{thread.name}" has the {what} {value:#x} and the VM {wanted:#x}'
            yield error_unless(why_transient, thread.address, message)


@rule("barriers.satb-active")
def satb_active(evidence: Evidence) -> Iterator[Violation]:
    """Each thread's SATB queue is active when the set is"""
    activity = evidence.activity
    switching = activity.why_busy if activity.safepoint != "none" or activity.collecting else None
    wanted = _barriers(evidence).value("SATB queues", "active")
    return _check_threads(evidence, "satb_active", wanted, "SATB flag", switching)


@rule("barriers.card-table-base")
def card_table_base(evidence: Evidence) -> Iterator[Violation]:
    """Each thread marks the current one of G1's two card tables"""
    barriers = _barriers(evidence)
    wanted, other = barriers.value("card table", "base"), barriers.value("refinement table", "base")
    swapping = all(each.card_table_base in (wanted, other) for each in barriers.threads)
    why_transient = "threads follow a swap of the tables one by one" if swapping else None
    return _check_threads(evidence, "card_table_base", wanted, "card table base", why_transient)


@rule("barriers.gc-state")
def gc_state(evidence: Evidence) -> Iterator[Violation]:
    """Each thread has Shenandoah's GC state"""
    wanted = _barriers(evidence).value("Shenandoah", "GC state")
    why_transient = (
        evidence.activity.why_busy
        and f"the state spreads thread by thread, and {evidence.activity.why_busy}"
    )
    return _check_threads(evidence, "gc_state", wanted, "GC state", why_transient)


@rule("barriers.load-mask")
def load_mask(evidence: Evidence) -> Iterator[Violation]:
    """Each thread has a load mask that ZGC could have given it"""
    barriers = _barriers(evidence)
    good, bad = barriers.value("ZGC", "load good mask"), barriers.value("ZGC", "load bad mask")
    if good is None or bad is None:
        raise UnavailableError(f"this VM's {barriers.collector} keeps no load mask in threads")
    bits = f"{bad:b}".count("1")  # three of four colours, or on AArch64 one
    # A thread takes the new mask only when it next runs, so an older one is normal.
    for thread in barriers.threads:
        mask = thread.load_bad_mask
        if mask is not None and (mask & ~(good | bad) or f"{mask:b}".count("1") != bits):
            message = (
                f'thread "{thread.name}" has the impossible load mask {thread.load_bad_mask:#x}'
            )
            yield error(thread.address, message)


def _graal(evidence: Evidence) -> list[Counter]:
    counters = [each for each in _barriers(evidence).counters if each.group.startswith("Graal ")]
    if not counters:
        raise UnavailableError("Graal's snippet counters are off, or Graal is not in the Java heap")
    return counters


@rule("graal.counter-order")
def counter_order(evidence: Evidence) -> Iterator[Violation]:
    """Along each barrier, attempted is at least effective, and effective at least executed"""
    chains: dict[tuple[str, str, str], dict[int, Counter]] = {}
    for counter in _graal(evidence):
        parts = STAGED.fullmatch(counter.name)
        if parts:
            chains.setdefault((counter.group, parts[1], parts[3]), {})[STAGES.index(parts[2])] = (
                counter
            )
    for chain in chains.values():
        ordered = [chain[stage] for stage in sorted(chain)]
        for earlier, later in zip(ordered, ordered[1:]):
            excess = later.value - earlier.value
            if excess > 0:
                racy = excess <= GRAAL_SLACK + GRAAL_TOLERANCE * later.value
                message = f"{later.name} is {later.value}, above {earlier.name} at {earlier.value}"
                yield error_unless(
                    "threads count without a lock" if racy else None, later.address, message
                )


@rule("graal.counter-names")
def counter_names(evidence: Evidence) -> Iterator[Violation]:
    """The counters of a group have distinct names"""
    seen = set()
    for counter in _graal(evidence):
        if (counter.group, counter.name) in seen:
            yield error(counter.address, f"{counter.group} has two counters named {counter.name}")
        seen.add((counter.group, counter.name))


@rule("graal.counter-collector")
def counter_collector(evidence: Evidence) -> Iterator[Violation]:
    """Only the running collector's barriers have counted"""
    collector = _barriers(evidence).collector
    for counter in _graal(evidence):
        for prefix, collectors in BARRIER_PREFIXES.items():
            foreign = counter.name.startswith(prefix) and collector not in collectors
            if foreign and counter.value and counter.name.endswith("Barrier"):
                yield error(counter.address, f"{counter.name} is {counter.value} under {collector}")
