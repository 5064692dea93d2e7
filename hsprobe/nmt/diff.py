"""Growth per tag and per call site between two moments."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING
from hsprobe.nmt import jcmd_text
from hsprobe.nmt.records import CallStack, Site
from hsprobe.records import Location, Problem, Result
from hsprobe.saved import Saved, decode, load_saved, read_saved

if TYPE_CHECKING:
    from hsprobe.files import StrPath

REMEDY = (
    "Give a core, or the saved output of `jcmd VM.native_memory`, `nmt summary --json` or "
    "`nmt sites --json`"
)


@dataclass(frozen=True)
class TagGrowth:
    name: str
    reserved: int
    committed: int
    reserved_growth: int
    committed_growth: int


@dataclass(frozen=True)
class SiteGrowth:
    kind: str
    tag: str | None
    reserved: int
    committed: int
    count: int
    reserved_growth: int
    committed_growth: int
    count_growth: int
    stack: CallStack


@dataclass(frozen=True)
class Diff(Result):
    """Most growth first. Sites that did not change are left out."""

    reserved_growth: int
    committed_growth: int
    tags: tuple[TagGrowth, ...]
    sites: tuple[SiteGrowth, ...]
    sites_not_compared: str | None  # the reason
    reserved: int = 0
    committed: int = 0
    baseline_unit: int = 1  # jcmd's text is rounded to this many bytes


@dataclass(frozen=True)
class Moment:
    tags: dict[str, tuple[int, int]]  # reserved and committed
    version: str | None = None
    sites: Iterable[Site] = ()
    no_sites: str | None = None  # the reason
    problems: tuple[Problem, ...] = ()
    total: tuple[int, int] | None = None  # where it is not the sum of the tags
    unit: int = 1


def _site_from(saved: Saved) -> Site:
    stack = tuple(
        Location(
            frame["address"].address(),
            frame["module"].optional_text(),
            frame["function"].optional_text(),
            frame["offset"].number(),
        )
        for frame in saved["stack"]
    )
    reserved, committed, count = (saved[key].number() for key in ("reserved", "committed", "count"))
    kind, tag = saved["kind"].text(), saved["tag"].optional_text()
    return Site(kind, tag, reserved, committed, count, None, None, stack)


def load(path: StrPath) -> Moment:
    name = os.fspath(path)
    data = read_saved(name, REMEDY)
    text = decode(data)
    if not text.lstrip().startswith("{"):
        report = jcmd_text.parse(name, text, REMEDY)
        no_sites = "jcmd's text omits the small ones; save `nmt sites --json` for sites"
        return Moment(report.tags, no_sites=no_sites, total=report.total, unit=report.unit)
    saved = load_saved(name, ("nmt summary", "nmt sites"), REMEDY, data)
    tags = {
        tag["name"].text(): (tag["reserved"].number(), tag["committed"].number())
        for tag in saved["tags"]
    }
    if saved["command"].text() == "nmt summary":
        return Moment(tags, no_sites="the baseline is a summary; save `nmt sites --json` for sites")
    if saved["filtered"].flag():
        return Moment(tags, no_sites="the baseline was saved with a filter or a limit")
    problems = tuple(
        Problem(f"{each['what'].text()}, in the baseline", each["cause"].text())
        for each in saved["problems"]
    )
    sites = [_site_from(site) for site in saved["sites"]]
    return Moment(tags, saved["version"].optional_text(), sites, problems=problems)


def _site_key(site: Site, same_build: bool) -> Hashable:
    """Addresses differ between processes, and offsets between builds."""
    frames = tuple(
        (frame.module, frame.function, frame.offset if same_build and frame.module else None)
        for frame in site.stack
    )
    return site.kind, site.tag, frames


def _site_growth(before: Moment, after: Moment) -> list[SiteGrowth]:
    examples: dict[Hashable, Site] = {}
    figures: dict[Hashable, list[int]] = {}
    for moment, first in ((before, 0), (after, 3)):
        for site in moment.sites:
            key = _site_key(site, before.version == after.version)
            examples[key] = site
            sums = figures.setdefault(key, [0] * 6)
            for index, amount in enumerate((site.reserved, site.committed, site.count), first):
                sums[index] += amount
    rows = []
    for key, (
        was_reserved,
        was_committed,
        was_count,
        reserved,
        committed,
        count,
    ) in figures.items():
        growth = (reserved - was_reserved, committed - was_committed, count - was_count)
        if any(growth):
            site = examples[key]
            rows.append(
                SiteGrowth(site.kind, site.tag, reserved, committed, count, *growth, site.stack)
            )
    return sorted(rows, key=lambda row: (-row.committed_growth, -row.reserved_growth))


def _growth(was: tuple[int, int], now: tuple[int, int], unit: int) -> tuple[int, int]:
    """A figure that still rounds to the baseline's is not known to have changed."""
    reserved, committed = (
        0 if (new + unit // 2) // unit * unit == old else new - old for old, new in zip(was, now)
    )
    return reserved, committed


def _sum(tags: dict[str, tuple[int, int]]) -> tuple[int, int]:
    return sum(each[0] for each in tags.values()), sum(each[1] for each in tags.values())


def _lacks_tags(before: Moment, names: int) -> bool:
    """jcmd leaves out the tags that round to 0. More than those are missing if the rest do not
    add up to its total."""
    listed = _sum(before.tags)
    slack = (names + 1) * (before.unit // 2)
    return any(whole - part > slack for whole, part in zip(before.total or listed, listed))


def compare(before: Moment, after: Moment) -> Diff:
    names = list({**after.tags, **before.tags})
    no_sites = after.no_sites or before.no_sites
    problems = () if no_sites else (*before.problems, *after.problems)
    unlisted = [name for name in names if name not in before.tags and any(after.tags[name])]
    if _lacks_tags(before, len(names)):
        names = list(before.tags)
        what = f"the growth of {', '.join(unlisted) or 'some tags'}"
        problems += (Problem(what, "the baseline is cut: its tags do not add up to its total"),)
    tags = []
    for name in names:
        was, now = before.tags.get(name, (0, 0)), after.tags.get(name, (0, 0))
        tags.append(TagGrowth(name, *now, *_growth(was, now, before.unit)))
    tags.sort(key=lambda tag: (-tag.committed_growth, -tag.reserved_growth))
    total = _sum(after.tags)
    return Diff(
        problems,
        *_growth(before.total or _sum(before.tags), total, before.unit),
        tags=tuple(tags),
        sites=() if no_sites else tuple(_site_growth(before, after)),
        sites_not_compared=no_sites,
        reserved=total[0],
        committed=total[1],
        baseline_unit=before.unit,
    )
