"""Consistency rules. Each module here registers its own with `@rule`."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Callable, TypeVar, cast

from hsprobe.errors import Error, UnavailableError
from hsprobe.records import Address, Problem, Result

if TYPE_CHECKING:
    from hsprobe.vm import Vm

R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class Violation:
    severity: str
    address: int | None
    message: str


def error(address: int | None, message: str) -> Violation:
    return Violation("error", address, message)


def warning(address: int | None, message: str) -> Violation:
    """For what may be briefly false in a sound VM. The message should say why."""
    return Violation("warning", address, message)


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: str
    address: Address | None
    message: str


@dataclass(frozen=True)
class Skipped:
    rule: str
    reason: str


@dataclass(frozen=True)
class Report(Result):
    findings: tuple[Finding, ...]
    checked: tuple[str, ...]
    skipped: tuple[Skipped, ...]

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")


@dataclass
class Evidence:
    """What the rules of one run read, so that each walk is made once."""

    vm: Vm
    problems: dict[Problem, None] = field(default_factory=dict)
    _results: dict[Any, Result] = field(default_factory=dict)

    def read(self, query: Callable[[], R]) -> R:
        """The result of a method such as `vm.nmt.regions`. Its problems join the report's."""
        key = getattr(query, "__func__", query)
        if key not in self._results:
            self._results[key] = query()
            self.problems.update(dict.fromkeys(self._results[key].problems))
        return cast(R, self._results[key])


Test = Callable[[Evidence], Iterable[Violation]]
_rules: dict[str, Test] = {}


def rule(name: str) -> Callable[[Test], Test]:
    """Register a rule. It raises UnavailableError where it does not apply."""

    def register(test: Test) -> Test:
        _rules[name] = test
        return test

    return register


def _findings(name: str, evidence: Evidence) -> Iterator[Finding]:
    for found in _rules[name](evidence):
        address = None if found.address is None else Address(found.address)
        yield Finding(name, found.severity, address, found.message)


def run_rules(vm: Vm) -> Report:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    evidence = Evidence(vm)
    findings: list[Finding] = []
    checked, skipped = [], []
    with vm.paused():
        for name in sorted(_rules):
            try:
                findings.extend(_findings(name, evidence))
                checked.append(name)
            except UnavailableError as reason:
                skipped.append(Skipped(name, str(reason)))
            except Error as cause:
                evidence.problems[Problem(f"rule {name}", str(cause))] = None
    return Report(tuple(evidence.problems), tuple(findings), tuple(checked), tuple(skipped))
