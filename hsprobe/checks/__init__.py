"""Consistency rules. Each module here registers its own with `@rule`."""

from __future__ import annotations

import fnmatch
import importlib
import os
from collections.abc import Iterable, Iterator, Sequence

from hsprobe._dataclasses import dataclass, field
from hsprobe._typing import TYPE_CHECKING, Any, Callable, TypeVar, cast
from hsprobe.errors import Error, InputError, UnavailableError
from hsprobe.records import Address, Problem, Result
from hsprobe.runtime import Activity
from hsprobe.scripts import blaming_scripts, load_scripts

if TYPE_CHECKING:
    from hsprobe.topics import Topics

R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class Violation:
    severity: str
    address: int | None
    message: str


def error(address: int | None, message: str) -> Violation:
    """For what is never false in a sound VM."""
    return Violation("error", address, message)


def warning(address: int | None, message: str) -> Violation:
    """For what may be briefly false in a sound VM. The message should say why."""
    return Violation("warning", address, message)


def error_unless(why_transient: str | None, address: int | None, message: str) -> Violation:
    """An error, or a warning if there is a reason why a sound VM could show this for a moment."""
    if why_transient:
        return warning(address, f"{message}; but {why_transient}")
    return error(address, message)


def unless(excuse: str | None, address: int | None, message: str) -> Violation:
    """An alias of `error_unless`."""
    return error_unless(excuse, address, message)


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
    activity: Activity

    @property
    def errors(self) -> tuple[Finding, ...]:
        """The findings without the warnings."""
        return tuple(finding for finding in self.findings if finding.severity == "error")


@dataclass
class Evidence:
    """What the rules of one run read, so that each walk is made once."""

    vm: Topics
    problems: dict[Problem, None] = field(default_factory=dict)
    _results: dict[Any, Result | Error] = field(default_factory=dict)

    @property
    def activity(self) -> Activity:
        """`vm.activity()`, read once for all rules."""
        return self.read(self.vm.activity)

    def read(self, query: Callable[[], R]) -> R:
        """The result of a method such as `vm.nmt.regions`. Its problems join the report's."""
        key = getattr(query, "__func__", query)
        if key not in self._results:
            try:
                self._results[key] = fresh = query()
                self.problems.update(dict.fromkeys(fresh.problems))
            except Error as cause:
                self._results[key] = cause
        result = self._results[key]
        if isinstance(result, Error):
            raise result
        return cast(R, result)


Test = Callable[[Evidence], Iterable[Violation]]


@dataclass(frozen=True)
class Rule:
    name: str
    invariant: str
    heap: bool  # it reads every object, so only `--heap` or its name selects it
    test: Test


_rules: dict[str, Rule] = {}


def rule(name: str, invariant: str = "", *, heap: bool = False) -> Callable[[Test], Test]:
    """Register a rule. It raises UnavailableError where it does not apply."""

    def register(test: Test) -> Test:
        summary = invariant or (test.__doc__ or "").strip().partition("\n")[0]
        _rules[name] = Rule(name, summary, heap, test)
        return test

    return register


def all_rules() -> list[Rule]:
    for name in sorted(os.listdir(os.path.dirname(__file__))):  # pkgutil is slow to load
        if name.endswith(".py") and name[0].isalpha():
            importlib.import_module(f"{__name__}.{name.removesuffix('.py')}")
    load_scripts()
    return [_rules[name] for name in sorted(_rules)]


def _matching(patterns: Sequence[str]) -> set[str]:
    names: set[str] = set()
    for pattern in patterns:
        fitting = {*fnmatch.filter(_rules, pattern), *fnmatch.filter(_rules, f"{pattern}.*")}
        if not fitting:
            raise InputError(f"no rule matches `{pattern}`. `check --list` shows them")
        names |= fitting
    return names


def choose_rules(
    heap: bool = False, only: Sequence[str] = (), skip: Sequence[str] = ()
) -> list[Rule]:
    rules = all_rules()
    wanted = _matching(only) or {each.name for each in rules if heap or not each.heap}
    return [each for each in rules if each.name in wanted - _matching(skip)]


def _findings(each: Rule, evidence: Evidence) -> Iterator[Finding]:
    with blaming_scripts():
        for found in each.test(evidence):
            address = None if found.address is None else Address(found.address)
            yield Finding(each.name, found.severity, address, found.message)


def run_rules(vm: Topics, rules: Sequence[Rule]) -> Report:
    evidence = Evidence(vm)
    findings: list[Finding] = []
    checked, skipped = [], []
    with vm.paused():
        activity = evidence.activity
        for each in rules:
            try:
                findings.extend(_findings(each, evidence))
                checked.append(each.name)
            except UnavailableError as reason:
                skipped.append(Skipped(each.name, str(reason)))
            except Error as cause:
                evidence.problems[Problem(f"rule {each.name}", str(cause))] = None
    return Report(
        tuple(evidence.problems), tuple(findings), tuple(checked), tuple(skipped), activity
    )
