"""One open JVM, which leads to each topic's API."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Union

from hsprobe import _core
from hsprobe.files import output_file
from hsprobe.layout import Layouts
from hsprobe.records import Problem
from hsprobe.runtime import Activity, Flags, Identity, Info, Properties, State

# Each topic is imported on first use, to keep the start-up short.
if TYPE_CHECKING:
    from hsprobe.barriers import Barriers
    from hsprobe.checks import Report
    from hsprobe.heap import Heap
    from hsprobe.heap.records import Owners
    from hsprobe.jfr import Jfr
    from hsprobe.jit import Jit
    from hsprobe.layout_report import TypeLayout
    from hsprobe.memory import Ledger
    from hsprobe.nmt import Nmt
    from hsprobe.refs import Refs
    from hsprobe.report.records import Triage
    from hsprobe.search import Search
    from hsprobe.snapshot import Snapshot
    from hsprobe.stacks import Stacks

StrPath = Union[str, "os.PathLike[str]"]


class Vm:
    """One JVM. On a live process each call pauses it anew and sees that moment."""

    core_path: str | None = None  # absolute; the file that was named, though it be compressed

    def __init__(self, session: _core.Session, search: Search, pid: int | None = None) -> None:
        self._session = session
        self._search = search
        self.closed = False
        # What holds for every answer, such as that the core is truncated.
        self.caveats = tuple(Problem(*caveat) for caveat in session.caveats())
        self.layouts = Layouts(session, search.layout, search.all_debug_dirs(pid))
        self.identity: Identity = _core.vm_identity(session)

    def __enter__(self) -> Vm:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._session.close()
        self.closed = True

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hold a live process still, so that several calls see the same moment."""
        self.layouts.load()  # this can take seconds, which the process should not wait for
        self._session.pause()
        try:
            yield
        finally:
            self._session.resume()

    def info(self) -> Info:
        from hsprobe.layout_report import topic_layouts

        source, topics = self.layouts.load(), topic_layouts(self, self._session)
        return Info(
            **vars(self.identity), **vars(self.state()), layout_source=source, layouts=topics
        )

    def state(self) -> State:
        """Quicker than `info`, as it does not try each topic's layouts."""
        return _core.vm_state(self._session)

    def report(
        self, *, strings: bool = False, html: StrPath | None = None, force: bool = False
    ) -> Triage:
        """The first answer. With `html`, it is also written as one page."""
        from hsprobe.report import make_report

        if html is None:
            return make_report(self, strings)
        from hsprobe.report.page import render_page

        with output_file(html, force=force) as file:
            triage = make_report(self, strings)
            file.write(render_page(triage, [*self.caveats, *triage.problems]).encode())
        return triage

    def flags(self) -> Flags:
        return _core.vm_flags(self._session)

    def properties(self) -> Properties:
        return _core.vm_properties(self._session)

    def activity(self) -> Activity:
        return _core.vm_activity(self._session)

    def barriers(self) -> Barriers:
        return _core.barriers(self._session, True)

    def barrier_state(self) -> Barriers:
        """Quicker than `barriers`, as it does not count the cards."""
        return _core.barriers(self._session, False)

    def memory(self) -> Ledger:
        from hsprobe.memory import read_ledger

        return read_ledger(self, self._session)

    def whatis(self, address: int) -> Owners:
        from hsprobe.heap.owners import find_owners

        return find_owners(self, self._session, address)

    def snapshot(self, path: StrPath, *, force: bool = False) -> Snapshot:
        """Write a sparse core of a live process."""
        from hsprobe.snapshot import write_snapshot

        return write_snapshot(self, path, force=force)

    @property
    def refs(self) -> Refs:
        from hsprobe.refs import Refs

        return Refs(self, self._session)

    @property
    def nmt(self) -> Nmt:
        from hsprobe.nmt import Nmt

        return Nmt(self, self._session)

    @property
    def heap(self) -> Heap:
        from hsprobe.heap import Heap

        return Heap(self, self._session)

    @property
    def jfr(self) -> Jfr:
        from hsprobe.jfr import Jfr

        return Jfr(self, self._session)

    @property
    def stacks(self) -> Stacks:
        from hsprobe.stacks import Stacks

        return Stacks(self, self._session)

    @property
    def jit(self) -> Jit:
        from hsprobe.jit import Jit

        return Jit(self, self._session)

    def layout_of(self, type_name: str) -> TypeLayout:
        """A C++ type's fields, each with the source of its offset."""
        from hsprobe.layout_report import describe

        return describe(self, self._session, type_name)

    def open_another(self, core: StrPath) -> Vm:
        """Open a second core, looking for its files where this one's were looked for."""
        from hsprobe.opening import search_core

        return search_core(core, self._search)

    def check(
        self, *, heap: bool = False, only: Sequence[str] = (), skip: Sequence[str] = ()
    ) -> Report:
        """Run the consistency rules. `only` and `skip` take ids, groups such as `nmt`, or globs."""
        from hsprobe.checks import choose_rules, run_rules

        return run_rules(self, choose_rules(heap, only, skip))
