"""Reads the saved text of `jcmd VM.native_memory`, whatever stands above it or before its lines."""

from __future__ import annotations

import re

from hsprobe._typing import NamedTuple
from hsprobe.errors import InputError

UNITS = {"": 1, "B": 1, "KB": 1 << 10, "MB": 1 << 20, "GB": 1 << 30}

# In `summary.diff` each figure is followed by its own growth.
_FIGURES = (
    r"reserved=(\d{1,19})([KMG]?B|)(?:\s+[-+]\d+\w*)?,\s+"
    r"committed=(\d{1,19})\2(?:\s+[-+]\d+\w*)?"
)
_TOTAL = re.compile(rf"\bTotal:\s+{_FIGURES}(?![\w.])")
_TAG_NAME = re.compile(r"(?<![^\s\]])-\s+([A-Za-z][\w\s]{0,40}?)\s\((?=reserved=)")
_TAG_FIGURES = re.compile(rf"{_FIGURES}(?:\)|, readonly=)")


class Report(NamedTuple):
    tags: dict[str, tuple[int, int]]  # reserved and committed bytes
    total: tuple[int, int]
    unit: int  # each figure is rounded to this many bytes


def _bytes(found: re.Match[str]) -> tuple[int, int]:
    return int(found[1]) * UNITS[found[2]], int(found[3]) * UNITS[found[2]]


def parse(name: str, text: str, remedy: str) -> Report:
    """The one report in the text of the file `name`."""
    tags: dict[str, tuple[int, int]] = {}
    total = None
    lines = text.splitlines()
    for number, line in enumerate(lines, 1):
        place = f"{name}, line {number}"
        if found := _TOTAL.search(line):
            if total:
                raise InputError(
                    f"{place}: a second report begins here. Save the one to compare by itself"
                )
            total = found
        elif total and (found := _TAG_NAME.search(line)):
            tag = " ".join(found[1].split())
            figures = _TAG_FIGURES.match(line, found.end())
            if not figures and number == len(lines):
                break  # the file is cut here
            if not figures or figures[2] != total[2]:
                raise InputError(
                    f"{place}: `{tag}` should have reserved and committed sizes in the unit of the "
                    f"`Total:` line. {remedy}"
                )
            if tags.setdefault(tag, _bytes(figures)) != _bytes(figures):
                raise InputError(f"{place}: `{tag}` comes a second time, with other sizes")
    if "Native memory tracking is not enabled" in text and not total:
        raise InputError(f"{name} says that its JVM ran without NMT, so there is no baseline in it")
    if not total:
        raise InputError(f"{name} holds no NMT report: it has no line `Total: reserved=`. {remedy}")
    return Report(tags, _bytes(total), UNITS[total[2]])
