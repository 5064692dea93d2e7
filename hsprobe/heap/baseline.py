"""Reads a saved histogram: our JSON, or the text of `heap histo`, jcmd, jmap or jhsdb."""

from __future__ import annotations

import re

from hsprobe._dataclasses import dataclass
from hsprobe.errors import InputError
from hsprobe.saved import decode, load_saved, read_saved

REMEDY = (
    "Give a core, or the saved output of `heap histo`, `jcmd GC.class_histogram` or `jmap -histo`"
)

# A line of a GC log begins with its decorations.
_PREFIX = re.compile(r"(?:\[[^][]*\])*\s*(?:GC\(\d+\))?\s*")
_RANK = re.compile(r"\d+:\s+\d")
_ROW = re.compile(r"(\d{1,9}):\s+(\d{1,19})\s+(\d{1,19})\s+(?:(\d{1,19})\s+)?(\D.*)")
_TOTAL = re.compile(r"Total[\s:]+(\d{1,19})\s+(\d{1,19})")
_MODULE = re.compile(r"\s\([^()]*\)$")


@dataclass(frozen=True)
class Counts:
    """A histogram to compare. A name may have several rows, one for each loader."""

    rows: list[tuple[str, int, int]]  # name, instances, bytes
    total: tuple[int, int] | None  # None if its last line was not saved
    live: bool
    is_live_assumed: bool = False
    is_top: bool = True  # the classes that it leaves out are no larger than those that it lists

    @property
    def is_complete(self) -> bool:
        """Whether it lists every class."""
        return self.total is not None and sum(row[2] for row in self.rows) == self.total[1]


def _from_json(name: str, data: bytes) -> Counts:
    saved = load_saved(name, ["heap histo"], REMEDY, data)
    rows = [
        (row["name"].text(), row["instances"].number(), row["bytes"].number())
        for row in saved["classes"]
    ]
    if any(True for _ in saved["problems"]):
        return Counts(rows, None, saved["reachable_only"].flag(), is_top=False)
    total = saved["instances"].number(), saved["bytes"].number()
    return Counts(rows, total, saved["reachable_only"].flag(), is_top=_descends(rows))


def _descends(rows: list[tuple[str, int, int]]) -> bool:
    return all(above[2] >= below[2] for above, below in zip(rows, rows[1:]))


def _liveness(above: list[str]) -> tuple[bool, bool]:
    """Whether it is live, and whether that is assumed, from the lines above its first row."""
    for line in reversed(above):
        if "GC.class_histogram" in line:
            return not re.search(r"\s-all(?!=false)", line), False
        if re.search(r"-histo\b|\bheap histo\b", line):
            return bool(re.search(r"[:,-]live\b|--retained", line)), False
        if "#retained" in line:
            return True, False
    # jcmd prints the pid first, and collects unless it is told not to. The others do neither.
    return any(re.fullmatch(r"\d+:", line) for line in above), True


def _from_text(name: str, text: str) -> Counts:
    rows: list[tuple[str, int, int]] = []
    ranks: set[int] = set()
    above: list[str] = []
    total = None
    lines = text.splitlines()
    for number, whole in enumerate(lines, 1):
        line = _PREFIX.sub("", whole, count=1).rstrip()
        if found := _TOTAL.fullmatch(line):
            total = int(found[1]), int(found[2])
        elif not _RANK.match(line):
            above += [] if rows else [line]
        elif number == len(lines) and not text.endswith(("\n", "\r")) and total is None:
            break  # it may be cut anywhere
        elif not (found := _ROW.fullmatch(line)):
            raise InputError(
                f"{name}, line {number}: `{line:.60}` should have a number, instances, bytes and a "
                f"class. {REMEDY}"
            )
        elif int(found[1]) in ranks:
            raise InputError(
                f"{name}, line {number}: row {found[1]} comes a second time, so this file has "
                "several histograms. Save the one to compare by itself"
            )
        else:
            ranks.add(int(found[1]))
            rows.append((_MODULE.sub("", found[5]).strip(), int(found[2]), int(found[3])))
    if not rows:
        raise InputError(f"{name} holds no histogram. {REMEDY}")
    is_top = ranks == set(range(1, len(rows) + 1)) and _descends(rows)
    return Counts(rows, total, *_liveness(above), is_top)


def load(name: str) -> Counts:
    """The histogram in the file."""
    data = read_saved(name, REMEDY)
    text = decode(data)
    return _from_json(name, data) if text.lstrip().startswith("{") else _from_text(name, text)
