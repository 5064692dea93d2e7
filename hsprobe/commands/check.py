"""`check`."""

from __future__ import annotations

from hsprobe._dataclasses import dataclass
from hsprobe._typing import Union
from hsprobe.checks import Report, all_rules
from hsprobe.commands import Argument, Call, Command, register
from hsprobe.commands.printer import Printer, Styled
from hsprobe.records import Result
from hsprobe.runtime import Activity


@dataclass(frozen=True)
class RuleList(Result):
    rules: dict[str, str]


Answer = Union[Report, RuleList]


def run(call: Call) -> Answer:
    options = call.options
    if options.list:
        return RuleList(
            (), {each.name: each.invariant + " (--heap)" * each.heap for each in all_rules()}
        )
    return call.vm.check(heap=options.heap, only=options.only, skip=options.skip)


def activity_text(activity: Activity) -> str:
    safepoint = {
        "none": "not at a safepoint",
        "beginning": "stopping for a safepoint",
        "reached": "at a safepoint",
        None: "safepoint state unknown",
    }
    parts = [safepoint[activity.safepoint], *["in a collection"] * activity.collecting]
    parts.append(f"{activity.running_java_threads} Java threads running")
    parts += (f"{lock.name} held by {lock.owner}" for lock in activity.locks)
    return ", ".join(parts)


def render(report: Answer, call: Call, out: Printer) -> None:
    if isinstance(report, RuleList):
        out.table(["Rule", "Invariant"], report.rules.items())
        return
    out.line(f"VM: {activity_text(report.activity)}.")
    for finding in report.findings:
        severity = Styled(finding.severity, "red" if finding.severity == "error" else "yellow")
        place = "" if finding.address is None else f" at {finding.address:#x}"
        out.line(severity, f": {finding.rule}{place}: {finding.message}")
    by_reason: dict[str, list[str]] = {}
    for skipped in report.skipped:
        by_reason.setdefault(skipped.reason, []).append(skipped.rule)
    for reason, rules in by_reason.items():
        out.line(Styled(f"skipped {', '.join(rules)}: {reason}", "dim"))
    errors, warnings = len(report.errors), len(report.findings) - len(report.errors)
    out.line(f"Rules checked: {len(report.checked)}. Errors: {errors}. Warnings: {warnings}.")


def rule_option(name: str, text: str) -> Argument:
    return Argument(name, action="append", default=[], metavar="RULE", help=text)


register(
    Command(
        "check",
        "Test that the VM's structures agree with each other",
        run,
        render,
        (
            Argument("--heap", action="store_true", help="check every object and reference too"),
            rule_option("--only", "an id, a group such as nmt, or a glob; may be repeated"),
            rule_option("--skip", "the same, to leave out"),
            Argument("--list", action="store_true", help="list the rules"),
        ),
        found_error=lambda report: isinstance(report, Report) and bool(report.errors),
    )
)
