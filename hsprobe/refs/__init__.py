"""References, from discovery to consumer: `vm.refs`."""

from __future__ import annotations

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.refs.records import Direct, Discovered, Finalizers, Pending, Queues


class Refs:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._session = context.session

    def discovered(self) -> Discovered:
        """What the collector has found and not yet decided on, by processor, kind and worker."""
        return _core.refs_discovered(self._session)

    def pending(self) -> Pending:
        """What the collector has handed over and the Reference Handler has not yet taken."""
        return _core.refs_pending(self._session)

    def queues(self) -> Queues:
        """The reference queues, with their lengths, classes, owners and waiting threads."""
        return _core.refs_queues(self._session)

    def queue_lengths(self) -> Queues:
        """Quicker than `queues`, as it leaves out classes, owners and waiting threads."""
        return _core.refs_queue_lengths(self._session)

    def finalizers(self) -> Finalizers:
        """The objects that have a finalizer, by class, and what the finalizer thread is doing."""
        from hsprobe.refs.finalizers import diagnose

        context = self._context
        return context.briefly(lambda: diagnose(context, _core.refs_finalizers(context.session)))

    def direct(self) -> Direct:
        """Direct and mapped buffers whose memory has not been freed, by what holds them.

        >>> direct = vm.refs.direct()
        >>> direct.count, direct.capacity
        (2, 98303)
        """
        return _core.refs_direct(self._session)
