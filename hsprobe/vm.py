"""One open JVM: each topic's API, and the rules and the report that draw on them all."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING
from hsprobe.context import Context
from hsprobe.files import StrPath as StrPath
from hsprobe.files import output_file
from hsprobe.layout import Layouts
from hsprobe.search import Search
from hsprobe.topics import Topics
from hsprobe.unpacking import PackedFiles, core_file

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from hsprobe.checks import Report
    from hsprobe.report.records import Triage


class Vm(Topics):
    """One JVM. On a live process each call pauses it anew and sees that moment."""

    def __init__(
        self,
        session: _core.Session,
        search: Search,
        pid: int | None = None,
        core_path: str | None = None,
        *,
        is_running: bool = False,
        max_pause: float | None = None,
        packed_files: PackedFiles | None = None,
    ) -> None:
        layouts = Layouts(session, search.layout, search.all_debug_dirs(pid))
        pauser = None
        if is_running:
            from hsprobe.pauses import Pauser

            pauser = Pauser(session, layouts, max_pause)
        super().__init__(Context(session, _core.vm_identity(session), layouts, core_path, pauser))
        self._search = search
        self._packed_files = packed_files
        self.closed = False

    def __enter__(self) -> Vm:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the core or the process. Records that were read stay valid."""
        self._session.close()
        if self._packed_files:
            self._packed_files.close()
        self.closed = True

    def report(
        self, *, strings: bool = False, html: StrPath | None = None, force: bool = False
    ) -> Triage:
        """The first answer. With `html`, it is also written as one page.

        >>> for conclusion in vm.report().conclusions[:1]:
        ...     print(conclusion.kind)
        nothing
        """
        from hsprobe.report import make_report

        if html is None:
            return self.briefly(lambda: make_report(self, strings))
        from hsprobe.report.page import render_page
        from hsprobe.report.page.pictures import draw_pictures

        def read() -> tuple[Triage, dict[str, list[Element]]]:
            with self.paused():
                triage = make_report(self, strings)
                return triage, draw_pictures(self, triage)

        with output_file(html, force=force) as file:
            triage, pictures = self.briefly(read)
            file.write(render_page(triage, [*self.caveats, *triage.problems], pictures).encode())
        return triage

    @contextmanager
    def at_one_moment(self) -> Iterator[Vm]:
        """A Vm that does not change, for long work such as retained sizes.

        A running JVM stops only while it is copied, to memory or else to a temporary file. Without
        room for either, it is paused for the whole block.
        """
        pauser, pid = self._context.pauser, self.identity.pid
        if not pauser or pauser.has_moment:
            if pauser:
                pauser.is_long_work = True
            yield self
            return
        session = _core.open_process(pid, False, self._search.folders())
        with Vm(session, self._search, pid, is_running=True) as copy:
            with pauser.accounting():
                is_copied = copy._context.pauser and copy._context.pauser.copy_for_good(pauser)
            with nullcontext() if is_copied else self.paused():
                yield copy if is_copied else self

    def open_another(self, core: StrPath) -> Vm:
        """Open a second core, looking for its files where this one's were looked for."""
        return search_core(core, self._search)

    def check(
        self, *, heap: bool = False, only: Sequence[str] = (), skip: Sequence[str] = ()
    ) -> Report:
        """Run the consistency rules. `only` and `skip` take ids, groups such as `nmt`, or globs.

        >>> vm.check(only=["nmt"]).errors
        ()
        """
        from hsprobe.checks import choose_rules, run_rules

        rules = choose_rules(heap, only, skip)
        return self.briefly(lambda: run_rules(self, rules))


def search_core(path: StrPath, search: Search, keep: StrPath | None = None) -> Vm:
    files = PackedFiles(os.fspath(path))
    try:
        with core_file(os.fspath(path), keep, files) as (fd, damage):
            search = search.with_packed(files.folder) if files.folder else search
            session = _core.open_core(fd, path, damage, search.folders())
            return Vm(session, search, core_path=os.path.abspath(path), packed_files=files)
    except BaseException:
        files.close()
        raise
