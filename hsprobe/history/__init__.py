"""What happened before the stop, and what was under way: `vm.history`."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import InputError

if TYPE_CHECKING:
    from datetime import timedelta

    from hsprobe.context import Context
    from hsprobe.history.clock import Clock
    from hsprobe.history.counters import Counters
    from hsprobe.history.events import Events
    from hsprobe.history.operation import Operation
    from hsprobe.history.throwables import PendingExceptions, Throwables


class History:
    def __init__(self, context: Context) -> None:
        self._context = context  # keeps the layouts alive, which the session holds weakly
        self._session = context.session

    def clock(self) -> Clock:
        """When the VM started and for how long it had run, as far as it can be told."""
        return _core.history_clock(self._session)

    def counters(self) -> Counters:
        """The PerfData counters, by name, with jstat's summary of them.

        >>> vm.history.counters()["sun.os.hrt.frequency"]
        1000000000
        """
        return _core.history_counters(self._session)

    def events(
        self,
        *,
        logs: Sequence[str] = (),
        threads: Sequence[str] = (),
        last: timedelta | None = None,
    ) -> Events:
        """The VM's own event logs in one timeline. A log goes by its handle or a part of its name,
        and a thread by its address or a part of its name. `last` counts back from the stop."""
        from hsprobe.history.events import select

        result = _core.history_events(self._session)
        if not logs and not threads and last is None:
            return result
        logs, threads = ([each] if isinstance(each, str) else each for each in (logs, threads))
        return select(result, logs, threads, None if last is None else last.total_seconds())

    def operation(self) -> Operation:
        """The VM operation in progress, and the threads that have not yet stopped for it."""
        return _core.history_operation(self._session)

    def pending_exceptions(self) -> PendingExceptions:
        """Those that have been thrown, and that no Java code has been given yet."""
        return _core.history_pending(self._session)

    def throwable(self, address: int) -> Throwables:
        """The Throwable at an address, with its causes. It prints as `printStackTrace` does."""
        with self._context.paused():
            # This refuses an address at which no object starts.
            found = _core.heap_inspect(self._session, address, 0, 0, 0, 0, False).object
            result = _core.history_throwable(self._session, found.address)
        if not result.throwables:
            raise InputError(f"the {found.class_name} at {address:#x} is no Throwable")
        return result
