"""Rules for Native Memory Tracking. The C core finds the anomalies; docs/check.md explains them."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._typing import Callable
from hsprobe.checks import Evidence, Violation, error_unless, rule, warning
from hsprobe.nmt import Nmt
from hsprobe.nmt.records import Audit


def _register(name: str, invariant: str, audit: Callable[[Nmt], Callable[[], Audit]]) -> None:
    @rule(name, invariant)
    def test(evidence: Evidence) -> Iterator[Violation]:
        found = evidence.read(audit(evidence.vm.nmt))
        for anomaly in found.anomalies:
            if anomaly.rule == name == "nmt.untagged":
                yield warning(anomaly.address, anomaly.message)
            elif anomaly.rule == name:
                yield error_unless(found.why_transient, anomaly.address, anomaly.message)


for _name, _invariant in {
    "region-sums": "The regions of each tag add up to its totals",
    "tree-order": "Regions and tree nodes are in address order",
    "tree-balance": "A tree keeps its colours or priorities",
    "overlap": "No two regions overlap",
    "committed-outside": "Committed parts lie inside their region",
    "tag-owner": "The Java heap and the code heaps have their own tags",
    "untagged": "No region is left as mtNone",
}.items():
    _register(f"nmt.{_name}", _invariant, lambda nmt: nmt.audit_regions)
_register(
    "nmt.malloc-total",
    "The tags' malloc counters add up to the total",
    lambda nmt: nmt.audit_mallocs,
)
_register(
    "nmt.site-sums", "The call sites of each tag add up to its totals", lambda nmt: nmt.audit_sites
)
