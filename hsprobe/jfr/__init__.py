"""The flight recorder: `vm.jfr`. Each call raises UnavailableError if JFR is off."""

from __future__ import annotations

import os
from collections.abc import Sequence

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING, Union
from hsprobe.errors import InputError

if TYPE_CHECKING:
    from datetime import datetime, timedelta

    from hsprobe.context import Context
    from hsprobe.files import StrPath
    from hsprobe.jfr.events import Events
    from hsprobe.jfr.records import Audit, Buffers
    from hsprobe.jfr.recovery import Dump

    Places = Union[StrPath, Sequence[StrPath]]


def _places(given: Places) -> Sequence[StrPath]:
    return [given] if isinstance(given, (str, os.PathLike)) else given


def _patterns(given: str | Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


def dump_repository(path: StrPath, repository: Places, *, force: bool = False) -> Dump:
    """Write a finished recording from the files of a JVM that has ended, with no core. It has the
    events up to the last flush."""
    from hsprobe.jfr.finishing import write_repository

    return write_repository(os.fspath(path), _places(repository), force)


class Jfr:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._session = context.session

    def buffers(self) -> Buffers:
        """Every buffer with its owner and what it holds, and the recordings."""
        return _core.jfr_buffers(self._session)

    def dump(
        self, path: StrPath, *, repository: Places = (), salvage: bool = False, force: bool = False
    ) -> Dump:
        """Write a finished recording.

        `repository` names folders or files to search in place of the JVM's own repository.
        `salvage` adds flushed events that linger in the buffers.
        """
        from hsprobe.jfr.recovery import write_dump

        return write_dump(self._context, os.fspath(path), _places(repository), salvage, force)

    def events(
        self,
        *,
        count: int | None = None,
        types: str | Sequence[str] = (),
        threads: str | Sequence[str] = (),
        since: datetime | None = None,
        until: datetime | None = None,
        last: timedelta | None = None,
        repository: Places = (),
        salvage: bool = False,
    ) -> Events:
        """The last `count` of the events that `dump` would write, or all of them.

        Types and threads are names or patterns with `*`; a type may lack its package, and a thread
        may be its Java id. `last` counts back from the end of the newest event.

        >>> for event in vm.jfr.events(count=2, types="jdk.JVMInformation"):
        ...     print(event.type, event.time)
        jdk.JVMInformation 2026-12-27T11:39:09.485Z
        """
        from hsprobe.jfr.events import LARGEST, Filter, read_events
        from hsprobe.jfr.times import duration_nanos, time_nanos

        if count is not None and count < 0:
            raise InputError(f"the count is {count}. Give 0 or more, or None for all")
        wanted = Filter(
            _patterns(types),
            _patterns(threads),
            -LARGEST if since is None else time_nanos(since),
            LARGEST if until is None else time_nanos(until),
        )
        most = LARGEST if count is None else min(count, LARGEST)
        span = None if last is None else duration_nanos(last)
        return read_events(self._context, wanted, most, span, _places(repository), salvage)

    def audit(self) -> Audit:
        """What is inconsistent in the buffers, for `check`'s jfr rules."""
        from hsprobe.jfr.recovery import dump_time
        from hsprobe.jfr.times import MINUTE

        # The minute is for a clock that counts cycles and drifts.
        return _core.jfr_audit(self._session, max(dump_time(self._context), 0) + MINUTE)
