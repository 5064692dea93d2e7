"""Rules for Native Memory Tracking. The C core finds the anomalies; docs/nmt.md explains them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Callable

from hsprobe.checks import Evidence, Violation, error, rule, warning
from hsprobe.nmt import Nmt
from hsprobe.nmt.records import Audit


def _register(
    name: str, audit: Callable[[Nmt], Callable[[], Audit]], *, harmless: bool = False
) -> None:
    @rule(name)
    def test(evidence: Evidence) -> Iterator[Violation]:
        found = evidence.read(audit(evidence.vm.nmt))
        for anomaly in found.anomalies:
            if anomaly.rule != name:
                continue
            if harmless:
                yield warning(anomaly.address, anomaly.message)
            elif found.excuse:
                yield warning(anomaly.address, f"{anomaly.message}; but {found.excuse}")
            else:
                yield error(anomaly.address, anomaly.message)


for _name in (
    "region-sums",
    "tree-order",
    "tree-balance",
    "overlap",
    "committed-outside",
    "tag-owner",
):
    _register(f"nmt.{_name}", lambda nmt: nmt.audit_regions)
_register("nmt.untagged", lambda nmt: nmt.audit_regions, harmless=True)
_register("nmt.malloc-total", lambda nmt: nmt.audit_mallocs)
_register("nmt.site-sums", lambda nmt: nmt.audit_sites)
