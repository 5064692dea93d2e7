"""`check`."""

from __future__ import annotations

from hsprobe.checks import Report
from hsprobe.commands import Call, Command, register
from hsprobe.commands.printer import Printer, Styled


def render(report: Report, call: Call, out: Printer) -> None:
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


register(
    Command(
        "check",
        "Test that the VM's structures agree with each other",
        lambda call: call.vm.check(),
        render,
        found_error=lambda report: bool(report.errors),
    )
)
