"""A path from a GC root to an object."""

from __future__ import annotations

from hsprobe._dataclasses import dataclass
from hsprobe.heap.views import View
from hsprobe.records import Address, Result


@dataclass(frozen=True)
class Step:
    via: str | None  # how the step before leads here: ".field", "Class.static", "[3]", "(value)"
    object: View | None  # None if it is damaged
    key: View | None = None  # with "(value)": the map's key for it
    repeats: int = 1  # how often `via` is followed; 0 if it stands for steps of all sorts
    skipped: int = 0  # the objects between the step before and this one
    frame: RootFrame | None = None  # if it is a local of an unmounted virtual thread


@dataclass(frozen=True)
class RootFrame:
    """The frame that holds a root."""

    thread: str | None
    number: int  # as in `bt`
    class_name: str
    method: str
    source_file: str | None
    line: int | None
    local: str | None  # None for an operand, a lock or a constant
    is_guess: bool  # it was stopped between safepoints, so the slot may be stale


@dataclass(frozen=True)
class RootPath(Result):
    address: Address
    reachable: bool
    strong: bool  # it passes no referent and starts at no weak root
    root: str | None
    detail: str | None
    steps: tuple[Step, ...]  # one for each object, unless there are over 200
    folded_steps: tuple[Step, ...] = ()  # without repeats and the insides of collections
    length: int = 0  # in objects
    frame: RootFrame | None = None
