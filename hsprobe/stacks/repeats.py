"""Folds the frames of a runaway recursion, so that its callers stay in sight."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from hsprobe._typing import NamedTuple

LONGEST_CYCLE = 16


class Repeat(NamedTuple):
    """`length` frames that go on repeating the `cycle` frames before them."""

    length: int
    cycle: int

    def __str__(self) -> str:
        above = "frame" if self.cycle == 1 else f"{self.cycle} frames"
        return f"... {self.length} more frames repeat the {above} above"


def fold(keys: Sequence[Hashable], least: int) -> Iterator[int | Repeat]:
    """The index of each frame to show, and a Repeat in place of `least` or more."""
    at = 0
    while at < len(keys):
        repeat = _repeat_at(keys, at, least)
        yield repeat or at
        at += repeat.length if repeat else 1


def _repeat_at(keys: Sequence[Hashable], at: int, least: int) -> Repeat | None:
    for cycle in range(1, min(at, LONGEST_CYCLE) + 1):
        end = at
        while end < len(keys) and keys[end] == keys[end - cycle]:
            end += 1
        if end - at >= least:
            return Repeat(end - at, cycle)
    return None
