"""Rules for JFR's buffers. The C core finds the anomalies; docs/jfr.md explains them."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe.checks import Evidence, Violation, error, rule


def _register(name: str) -> None:
    @rule(name)
    def test(evidence: Evidence) -> Iterator[Violation]:
        for anomaly in evidence.read(evidence.vm.jfr.audit).anomalies:
            if anomaly.rule == name:
                yield error(anomaly.address, anomaly.message)


for _name in ("buffer-order", "event-sizes", "event-types", "event-times"):
    _register(f"jfr.{_name}")
