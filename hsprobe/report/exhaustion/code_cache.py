"""Whether the code cache filled, and with whose code."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._typing import TYPE_CHECKING
from hsprobe.records import human_size
from hsprobe.report.exhaustion import readings
from hsprobe.report.exhaustion.failures import failures, rank_of, said
from hsprobe.report.exhaustion.records import Finding, Usage, counted
from hsprobe.report.records import Conclusion, Rank

if TYPE_CHECKING:
    from hsprobe.report.section import Reader

KIND = "code cache"
FULL = 0.95  # the VM sweeps well before that
LARGE_SHARE = 0.1


def _contents(reader: Reader) -> Iterator[str]:
    code = reader.optional("the code", lambda: reader.take(reader.vm.resources.code(contents=True)))
    for each in code.contents if code else ():
        if code and each.bytes >= LARGE_SHARE * code.used:
            what = f"{counted(each.count, 'blob')} of the VM's own, named {each.name}"
            if each.place is not None:
                what = f"{counted(each.count, 'compiled method')} of {each.name}"
                what += f", from {each.place}" * bool(each.place)
            yield f"{human_size(each.bytes)} in {what}"


def examine(reader: Reader) -> Finding:
    code = reader.optional("the code cache", lambda: reader.take(reader.vm.resources.code()))
    used, limit = (code.used, code.reserved) if code and not code.problems else (None, None)
    usage = Usage(KIND, KIND, "bytes", used, limit, "-XX:ReservedCodeCacheSize")
    failure = failures(reader).of("code")
    times = code.times_full if code else None
    # With -Xint the compilers are off from the start.
    is_off = bool(times and code and code.compilation in ("stopped", "disabled"))
    if not (failure or is_off or times or usage.share >= FULL):
        return Finding(usage)
    summary, rank = "The code cache is nearly full", Rank.NEARLY_EXHAUSTED
    if is_off:
        for_good = " for good" * bool(code and code.compilation == "disabled")
        summary, rank = f"The code cache filled, and the JIT is off{for_good}", Rank.EXHAUSTED
    elif failure:
        summary = "The code cache ran out"
    elif times:
        summary = f"The code cache has been full {counted(times, 'time')}, which stops the JIT"
    remedy = "raise -XX:ReservedCodeCacheSize"
    if readings.flag(reader, "UseCodeCacheFlushing") == 0:
        remedy += ", and drop -XX:-UseCodeCacheFlushing"
    evidence = (*said(failure), str(usage), *_contents(reader))
    return Finding(
        usage,
        Conclusion(
            summary, evidence, "code", KIND, rank_of(failure, rank), ("gc time",), False, remedy
        ),
    )
