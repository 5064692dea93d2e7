"""The leak suspects in a report, as far as finding them is quick or worth the wait."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import UnavailableError
from hsprobe.report.exhaustion import readings
from hsprobe.report.exhaustion.java_heap import is_filling
from hsprobe.report.heap import CLASSES, OBJECTS_IN_PASSING, can_search
from hsprobe.report.records import LeakSuspect
from hsprobe.report.section import Block, Reader, Section

if TYPE_CHECKING:
    from hsprobe.heap.leaks import Leaks
    from hsprobe.topics import Topics


def _leaks(vm: Topics) -> Leaks:
    return vm.heap.leaks()


def _read(reader: Reader) -> tuple[LeakSuspect, ...]:
    """Without their paths, which show keys and text that may be secret."""
    classes = reader.get(CLASSES)
    if classes is None:
        raise UnavailableError("the heap's objects cannot be counted")
    jni = readings.jni(reader)
    count, what = max((classes.instances, "objects"), (jni.globals if jni else 0, "JNI roots"))
    if count > OBJECTS_IN_PASSING and not (can_search(classes) and is_filling(reader)):
        raise UnavailableError(f"the heap has {count:,} {what}, so this is left to `heap leaks`")
    return tuple(
        LeakSuspect(each.description, each.retained, each.share, each.address)
        for each in reader.once(_leaks)
    )


def _show(suspects: Sequence[LeakSuspect]) -> Block:
    return Block([each.description for each in suspects] or ["None"], is_quiet=not suspects)


LEAKS = Section("leaks", "Leak suspects", _read, _show)


def leaks_if_read(reader: Reader) -> Leaks | None:
    return None if reader.get(LEAKS) is None else reader.once(_leaks)
