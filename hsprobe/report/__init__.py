"""One page on what went wrong: `vm.report()`. sources.py lists what it is made of."""

from __future__ import annotations

from hsprobe._dataclasses import replace
from hsprobe._typing import TYPE_CHECKING, Any
from hsprobe.report.conclusions import conclude
from hsprobe.report.heap import CLASSES
from hsprobe.report.records import Triage
from hsprobe.report.section import Reader
from hsprobe.report.sources import SECTIONS

if TYPE_CHECKING:
    from hsprobe.topics import Topics


def make_report(vm: Topics, with_strings: bool) -> Triage:
    reader = Reader(vm, with_strings)
    with vm.paused():
        reader.get(CLASSES)  # first: later searches of the heap gain by it
        sections: dict[str, Any] = {each.name: reader.get(each) for each in SECTIONS}
    found = Triage(problems=(), conclusions=(), absent=reader.absent, **sections)
    conclusions, ruled_out = conclude(found, reader.verdicts)
    problems = tuple(dict.fromkeys(reader.problems))
    return replace(found, problems=problems, conclusions=conclusions, ruled_out=ruled_out)
