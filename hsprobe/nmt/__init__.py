"""Native Memory Tracking: `vm.nmt`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from itertools import islice

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING, Protocol
from hsprobe.errors import InputError
from hsprobe.nmt.summary import Summary, summarize

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.files import StrPath
    from hsprobe.nmt.diff import Diff, Moment
    from hsprobe.nmt.records import Audit, Regions, Sites, Tag, Tracking, Trees

LAST_ADDRESS = (1 << 64) - 1


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


class HasNmt(Protocol):
    """Another open JVM."""

    @property
    def nmt(self) -> Nmt:
        """The Native Memory Tracking of the VM to compare with."""


class Nmt:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._session = context.session

    def tracking(self) -> Tracking:
        """The level and the tags. Raises UnavailableError if NMT is off."""
        return _core.nmt_tracking(self._session)

    def tag(self, name: str) -> Tag:
        """`mtJavaHeap`, `JavaHeap` and `java heap` all name one tag."""
        tags = [tag for tag in self.tracking().tags if tag.name]
        for tag in tags:
            if _plain(name) in map(_plain, (tag.name, tag.id, tag.id.removeprefix("mt"))):
                return tag
        known = ", ".join(tag.id for tag in tags)
        raise InputError(f"this JVM has no tag `{name}`. It has {known}")

    def summary(self) -> Summary:
        """Reserved and committed bytes by tag, as in jcmd's `VM.native_memory summary`.

        >>> for tag in vm.nmt.summary().tags[:2]:
        ...     print(tag.name, tag.committed)
        Java Heap 17825792
        Class 641703
        """
        return summarize(_core.nmt_report(self._session), self._context.identity.release)

    def regions(self, *, tags: Iterable[str] = (), address: int | None = None) -> Regions:
        """The reserved regions, or only those with one of the tags, or that hold the address."""
        chosen = [self.tag(name) for name in tags]
        indices = bytes(map(self.tracking().tags.index, chosen)) if chosen else None
        first, last = (0, LAST_ADDRESS) if address is None else (address, address)
        return _core.nmt_regions(self._session, indices, first, last)

    def trees(self) -> Trees:
        """NMT's own nodes: first those of the regions, then those of each memory file."""
        return _core.nmt_trees(self._session)

    def sites(
        self, *, tags: Iterable[str] = (), kind: str | None = None, limit: int | None = None
    ) -> Sites:
        """Call sites, the most committed first. `kind` is "malloc" or "mmap"."""
        from hsprobe.nmt.records import Sites

        names = {self.tag(name).name for name in tags}
        raw, summary = self._context.briefly(
            lambda: (_core.nmt_sites(self._session), self.summary())
        )
        sites = raw.sites
        filtered = bool(names or kind or limit is not None)
        if filtered:
            fitting = (s for s in sites if kind in (None, s.kind) and (not names or s.tag in names))
            sites = tuple(islice(fitting, limit))
        return Sites(raw.problems, self._context.identity.version, summary.tags, filtered, sites)

    def diff(self, baseline: HasNmt | StrPath) -> Diff:
        """Growth since another VM, a saved report of jcmd's, or saved `nmt summary` or `nmt sites`
        JSON."""
        from hsprobe.nmt import diff

        before = (
            diff.load(baseline)
            if isinstance(baseline, (str, os.PathLike))
            else baseline.nmt._measure()
        )
        return diff.compare(before, self._measure())

    def _measure(self) -> Moment:
        from hsprobe.nmt.diff import Moment

        if not self.tracking().detail:
            tags = {tag.name: (tag.reserved, tag.committed) for tag in self.summary()}
            return Moment(tags, no_sites="NMT is not in detail mode")
        found = self.sites()
        tags = {tag.name: (tag.reserved, tag.committed) for tag in found.tags}
        return Moment(tags, found.version, found, problems=found.problems)

    def audit_regions(self) -> Audit:
        """What is inconsistent in the regions and their totals, for `check`'s nmt rules."""
        return _core.nmt_audit_regions(self._session)

    def audit_mallocs(self) -> Audit:
        """What is inconsistent in malloc's counters, for `check`'s nmt rules."""
        return _core.nmt_audit_mallocs(self._session)

    def audit_sites(self) -> Audit:
        """Where the call sites do not add up to the totals, for `check`'s nmt rules."""
        return _core.nmt_audit_sites(self._session)
