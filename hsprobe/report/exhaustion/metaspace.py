"""Whether metaspace or the compressed class space ran out, and which loaders have it."""

from __future__ import annotations

from hsprobe._dataclasses import dataclass, field
from hsprobe._typing import TYPE_CHECKING
from hsprobe.heap.leaks import path_in_words
from hsprobe.records import human_size
from hsprobe.report.exhaustion import readings
from hsprobe.report.exhaustion.failures import failures, rank_of, said
from hsprobe.report.exhaustion.records import NEARLY_ALL, Finding, Usage
from hsprobe.report.heap import CLASSES, can_search
from hsprobe.report.native_memory import MEMORY
from hsprobe.report.records import Conclusion, Rank

if TYPE_CHECKING:
    from hsprobe.heap.loaders import Kept
    from hsprobe.report.section import Reader
    from hsprobe.resources import ClassNames

KIND = "metaspace"
MANY_REPEATED, MANY_GENERATED = 1000, 5000
WHY_DISCARDED = {
    "stopped": "were stopped by Tomcat",
    "closed": "are closed",
    "replaced": "were replaced by newer ones",
}


def usage_of(reader: Reader) -> Usage:
    memory = reader.get(MEMORY)
    used = memory["metaspace"].committed if memory else 0
    used = used or readings.counter(reader, "sun.gc.metaspace.capacity") or 0
    limit = readings.flag(reader, "MaxMetaspaceSize")
    return Usage(KIND, "metaspace", "bytes", used or None, limit, "-XX:MaxMetaspaceSize")


def _class_space(reader: Reader) -> Usage:
    used = readings.counter(reader, "sun.gc.compressedclassspace.capacity") or None
    limit = readings.flag(reader, "CompressedClassSpaceSize")
    return Usage(
        KIND, "compressed class space", "bytes", used, limit, "-XX:CompressedClassSpaceSize"
    )


def is_full(reader: Reader) -> bool:
    return max(usage_of(reader).share, _class_space(reader).share) >= NEARLY_ALL


@dataclass
class _Holders:
    who: str | None = None
    lines: list[str] = field(default_factory=list)
    are_kept: bool = False  # loaders that look discarded are still reachable
    are_generated: bool = False  # many classes are named alike


def _kept(kept: Kept) -> str:
    why = WHY_DISCARDED.get(kept.evidence)
    which = f"{kept.count:,} of them" + (f" {why}, and" if why else "")
    return f"{which} are kept by {path_in_words(kept.path)}"


def _by_loaders(reader: Reader) -> _Holders:
    if not can_search(reader.get(CLASSES)):
        return _Holders()
    loaders = reader.optional("the loaders", lambda: reader.take(reader.vm.heap.loaders()))
    if not loaders or not loaders.by_class or loaders.partial:
        return _Holders()
    top = max(loaders.by_class, key=lambda row: (row.metaspace_chunks or 0, row.classes))
    who = f"{top.count:,} {top.class_name}" if top.class_name else "the bootstrap loader"
    size = f", in {human_size(top.metaspace_chunks)} of chunks" if top.metaspace_chunks else ""
    they = "they" if top.count > 1 else "it"
    lines = [f"{they} defined {top.classes:,} of the {loaders.total.classes:,} classes{size}"]
    kept = [each for each in loaders.kept if each.class_name == top.class_name]
    lines += map(_kept, kept[:1])
    if top.unreachable >= top.count / 10:
        lines.append(f"{top.unreachable:,} of them are unreachable, and wait for a collection")
    return _Holders(who, lines, are_kept=bool(kept))


def _holders(reader: Reader, names: ClassNames | None) -> _Holders:
    holders = _by_loaders(reader)
    top = names.families[0] if names and names.families else None
    if names and top and top.count >= names.count / 4:
        holders.are_generated = "*" in top.name
        alike = f"{top.count:,} classes named {top.name}"
        if holders.who is None or (holders.are_generated and not holders.are_kept):
            holders.lines[:1] = [f"their loader is {top.place or 'the bootstrap loader'}"]
            holders.who = alike
        else:
            holders.lines.append(f"there are {alike}")
    return holders


def _looks_leaked(names: ClassNames | None) -> bool:
    if not names or not names.families:
        return False
    half = names.count / 2
    generated = names.families[0].count
    return names.repeated >= max(MANY_REPEATED, half) or generated >= max(MANY_GENERATED, half)


def _remedy(holders: _Holders, usage: Usage) -> str | None:
    if holders.are_kept:
        return "let go of these loaders, or reuse one. A higher limit only delays this"
    if holders.are_generated:
        return "generate such a class once, and reuse it. A higher limit only delays this"
    return holders.who and f"raise {usage.set_by}: nothing here looks like a leak"


def examine(reader: Reader) -> Finding:
    whole, classes, found = usage_of(reader), _class_space(reader), failures(reader)
    failure = found.of("metaspace", "class space")
    failure = failure or (found.of("inside") if is_full(reader) else None)
    is_classes = found.of("class space") or (classes.share >= NEARLY_ALL > whole.share)
    usage = classes if is_classes else whole
    is_short = failure or usage.share >= NEARLY_ALL
    names = reader.optional(
        "the classes' names", lambda: reader.take(reader.vm.resources.classes())
    )
    if not (is_short or _looks_leaked(names)):
        return Finding(usage)
    holders = _holders(reader, names)
    if not (is_short or holders.are_kept or holders.are_generated):
        return Finding(usage)
    state = "ran out" if failure else "is nearly full" if is_short else "may be leaking"
    return Finding(
        usage,
        Conclusion(
            f"{usage.name.capitalize()} {state}" + f", held by {holders.who}" * bool(holders.who),
            (*said(failure), str(usage), *holders.lines),
            "heap loaders",
            KIND,
            rank_of(failure, Rank.NEARLY_EXHAUSTED if is_short else Rank.SUSPECT),
            ("gc time", "native memory"),
            failure.is_inferred if failure else not is_short,
            _remedy(holders, usage),
        ),
    )
