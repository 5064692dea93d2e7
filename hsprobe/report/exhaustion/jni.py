"""Whether native code leaks JNI references, and to what."""

from __future__ import annotations

from hsprobe._typing import TYPE_CHECKING
from hsprobe.heap.views import type_name
from hsprobe.report.exhaustion import readings
from hsprobe.report.exhaustion.records import NEARLY_ALL, Finding, Usage
from hsprobe.report.records import EVIDENCE_LINES, Conclusion

if TYPE_CHECKING:
    from hsprobe.heap.leaks import Leaks
    from hsprobe.report.section import Reader

KIND = "jni handles"
MANY = 100_000
SOME = 1000  # enough if they hold most of the heap
REMEDIES = {
    "global": "call DeleteGlobalRef for each NewGlobalRef",
    "weak global": "call DeleteWeakGlobalRef for each NewWeakGlobalRef",
    "local": "call DeleteLocalRef in a loop that does not return to Java",
}


def examine(reader: Reader, leaks: Leaks | None) -> Finding:
    resources, found = reader.vm.resources, readings.jni(reader)
    if found is None:
        return Finding(None)
    counts = {"global": found.globals, "weak global": found.weak_globals, "local": found.locals}
    usage = Usage(KIND, "JNI references", "count", sum(counts.values()))
    sort = max(counts, key=counts.__getitem__)
    top = next(iter(leaks or ()), None)
    holds_heap = bool(top and top.root == f"JNI {sort}" and top.count > 1 and top.share >= 0.5)
    if counts[sort] < (SOME if holds_heap else MANY):
        return Finding(usage)
    whole = reader.optional("their objects", lambda: reader.take(resources.jni(contents=True)))
    evidence = []
    for each in whole.contents[:EVIDENCE_LINES] if whole else ():
        if each.count >= counts[sort] / 10:
            name = type_name(each.name) if each.name.startswith("[") else each.name
            thread = f" of {each.place}" * (each.place not in counts)
            share = each.count / counts[sort]
            many = "nearly all" if share > NEARLY_ALL else f"about {share:.0%}"
            evidence.append(f"{many} are references{thread} to a {name}")
    return Finding(
        usage,
        Conclusion(
            f"Native code may be leaking {counts[sort]:,} JNI {sort} references",
            tuple(evidence),
            "libraries",
            KIND,
            explains=("native memory", "malloc", "gc time", *["java heap"] * holds_heap),
            is_inferred=True,
            remedy=REMEDIES[sort],
        ),
    )
