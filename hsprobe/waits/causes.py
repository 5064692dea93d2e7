"""Puts the findings in order, and drops those that another one explains."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from hsprobe._typing import TYPE_CHECKING
from hsprobe.waits import cycles, holders, loops, shortages, stalls
from hsprobe.waits.findings import Finding, clause, pool_summary, queue_line
from hsprobe.waits.model import (
    Actor,
    ThreadPool,
    Vertex,
    behind,
    count_threads,
    some,
    spread_progress,
)

if TYPE_CHECKING:
    from hsprobe.waits.threads import Graph

# By their weight. Within one line, the finding that holds up most threads comes first.
TIERS = (
    ("safepoint", "critical region"),
    ("deadlock", "pool deadlock", "pinned carriers", "abandoned lock", "endless loop"),
    (
        "leaked resource",
        "lost task",
        "stuck holder",
        "exhausted resource",
        "full queue",
        "blocked event loop",
        "shutdown",
    ),
    ("backtracking",),
    ("exhausted pool", "contention"),
    ("standstill", "child process", "idle after main"),
)
TIER_OF = {kind: tier for tier, kinds in enumerate(TIERS) for kind in kinds}
CERTAIN_TIERS = 2


def _candidates(graph: Graph) -> Iterator[Finding]:
    yield from loops.find_loops(graph)
    spread_progress(graph.vertices)
    at_work = graph.at_work()
    searches: tuple[Callable[[], Iterator[Finding]], ...] = (
        lambda: stalls.find_stalls(graph),
        lambda: cycles.find_cycles(graph, not at_work),
        lambda: cycles.find_abandoned(graph),
        lambda: shortages.find_orphans(graph, at_work),
        lambda: shortages.find_shortages(graph, at_work),
        lambda: holders.find_stuck_holders(graph, not at_work),
        lambda: holders.find_stuck_exit(graph),
        lambda: shortages.find_exhausted_pools(graph, at_work),
        lambda: loops.find_backtracking(graph),
        lambda: holders.find_contention(graph, at_work),
        lambda: shortages.find_standstill(graph, at_work),
    )
    for search in searches:
        with graph.evidence.part("some causes of a hang"):
            yield from search()


def _held_up(finding: Finding) -> list[Vertex]:
    pools = [each for each in finding.causes if isinstance(each, ThreadPool)]
    return behind([*finding.causes, *(worker for each in pools for worker in each.workers)])


def _add_pools(finding: Finding, held_up: list[Vertex]) -> set[Vertex]:
    """Tell of the pools that it has exhausted. Gives those that it has only a small part in."""
    inside = set(held_up)
    pools = [
        each for each in held_up if isinstance(each, ThreadPool) and each not in finding.causes
    ]
    apart: set[Vertex] = set()
    for pool in sorted(pools, key=lambda each: -len(each.workers)):
        if 2 * sum(each in inside for each in pool.workers) < len(pool.workers):
            apart.add(pool)
        elif shortages.is_exhausted(pool) and pool.sort != "event loop":
            if finding.cause:
                finding.summary, finding.cause = f"{pool_summary(pool)}: {finding.cause}", None
            else:
                finding.evidence.append(clause(pool_summary(pool)))
            finding.evidence.append(queue_line(pool))
    return apart


def find_causes(graph: Graph) -> list[tuple[Finding, list[Vertex]]]:
    """Each with all that it holds up, the weightiest first."""
    found = [(each, _held_up(each)) for each in _candidates(graph)]
    found.sort(key=lambda pair: (TIER_OF[pair[0].kind], -count_threads(pair[1])))
    explained: set[Vertex] = set()
    kept = []
    for finding, held_up in found:
        is_certain = TIER_OF[finding.kind] < CERTAIN_TIERS and not finding.is_inferred
        if not is_certain and finding.causes[0] in explained:
            continue
        if finding.kind.endswith("deadlock") or finding.kind == "endless loop":
            rest = [
                each
                for each in held_up[len(finding.causes) :]
                if isinstance(each, Actor)
                and each not in finding.causes
                and each.pool not in finding.causes
            ]
            if rest:
                finding.evidence.append(
                    f"{len(rest)} more wait{'s' * (len(rest) == 1)} behind: {some(rest)}"
                )
        explained |= set(held_up) - _add_pools(finding, held_up)
        kept.append((finding, held_up))
    return kept
