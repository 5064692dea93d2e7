"""Whether file descriptors ran out, and which objects have them open."""

from __future__ import annotations

from hsprobe._typing import TYPE_CHECKING
from hsprobe.report.exhaustion import limits
from hsprobe.report.exhaustion.failures import failures, rank_of, said
from hsprobe.report.exhaustion.records import NEARLY_ALL, Finding, Usage
from hsprobe.report.heap import CLASSES, can_search
from hsprobe.report.records import EVIDENCE_LINES, Conclusion, Rank

if TYPE_CHECKING:
    from hsprobe.report.section import Reader
    from hsprobe.resources import Descriptors, Holding

KIND = "file descriptors"
MANY, MANY_FILES = 500, 10_000
LOWEST_LIMIT = 64  # a VM hardly starts with fewer
BARE_DIRECTORY = "DIR"
CLOSE_DIRECTORIES = (
    "Close what Files.list, walk, find and newDirectoryStream return: each has two descriptors, "
    "and the collector closes neither. Native code's opendir needs its closedir"
)
USUAL_LIMITS = {10_000, 100_000, *(1 << power for power in range(8, 21))}


def _who(each: Holding) -> str:
    if each.name == BARE_DIRECTORY:
        return f"{each.count:,} directory streams were never closed, and no Java object has them"
    held = f"kept by {each.place}" if each.place else "that are unreachable and were not closed"
    return f"{each.count:,} are open in {each.name} objects {held}"


def _is_leak(each: Holding) -> bool:
    """A server may well have many sockets, and a database many files."""
    if each.place and ("Socket" in each.name or each.name.startswith("io.netty.")):
        return False
    is_for_keeping = each.place and ("Channel" in each.name or "RandomAccess" in each.name)
    return each.count >= (MANY_FILES if is_for_keeping else MANY)


def _ends_at_a_usual_limit(found: Descriptors) -> bool:
    """The kernel gives out the lowest free number, and a failed call may have needed a few."""
    ends = range(found.highest + 1, found.highest + 4)
    is_dense = found.count >= NEARLY_ALL * found.highest
    return is_dense and any(end in USUAL_LIMITS for end in ends)


def examine(reader: Reader) -> Finding:
    resources, failure = reader.vm.resources, failures(reader).of("descriptors", "inotify")
    has_heap = reader.get(CLASSES) is not None
    found = None
    if has_heap:
        found = reader.optional("the descriptors", lambda: reader.take(resources.descriptors()))
    count, limit = found.count if found else None, limits.descriptors(reader)
    usage = Usage(KIND, KIND, "count", count, limit, "ulimit -n", "without native code's")
    is_guess = bool(found and limit is None and _ends_at_a_usual_limit(found))
    is_full = usage.share >= NEARLY_ALL or is_guess
    if not (failure or is_full or (count or 0) >= MANY):
        return Finding(usage)
    holders: tuple[Holding, ...] = ()
    is_suspected = bool(failure) or is_full or (count or 0) >= MANY_FILES
    if found and can_search(reader.get(CLASSES), is_suspected=is_suspected):
        whole = reader.optional("their holders", lambda: resources.descriptors(holders=True))
        holders = reader.take(whole).holders if whole else ()
    if not (failure or is_full or (holders and _is_leak(holders[0]))):
        return Finding(usage)
    evidence = [*said(failure), str(usage)]
    span = max(found.highest + 1 if found else 0, limit if failure and limit else 0)
    if failure and failure.resource == "inotify":
        summary, span = "The kernel's inotify instances or watches ran out", 0
    else:
        state = "ran out" if failure else "are nearly used up" if is_full else "may be leaking"
        summary = f"File descriptors {state}"
    if (failure or is_guess) and found and limit is None and span:
        evidence.append(f"the highest is {found.highest:,}; a core does not record ulimit -n")
    least = max(span, LOWEST_LIMIT if span else 0) / 4
    top = holders[0] if holders and holders[0].count >= least else None
    if top:
        summary += f": {_who(top)}"
        evidence += (_who(it) for it in holders[1:EVIDENCE_LINES] if it.count >= span / 10)
    elif found and found.count < 2 * least:
        evidence.append("the rest were closed since, are native code's, or lost their objects")
    is_directory = top and top.name.endswith((BARE_DIRECTORY, "DirectoryStream"))
    return Finding(
        usage,
        Conclusion(
            summary,
            tuple(evidence),
            f"heap objects {top.name}" if top and top.name != BARE_DIRECTORY else "",
            KIND,
            rank_of(failure, Rank.NEARLY_EXHAUSTED if is_full else Rank.SUSPECT),
            is_inferred=not failure and (is_guess or not is_full),
            remedy=CLOSE_DIRECTORIES if is_directory else None,
        ),
    )
