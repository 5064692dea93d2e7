"""What every topic needs of an open JVM."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING, Callable, TypeVar

if TYPE_CHECKING:
    from hsprobe._core import Session
    from hsprobe.layout import Layouts
    from hsprobe.pauses import Pauser
    from hsprobe.runtime import Identity

T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    session: Session
    identity: Identity
    layouts: Layouts
    core_path: str | None
    pauser: Pauser | None = None  # of a process that no debugger holds

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hold a live process still, so that several calls see the same moment."""
        self.layouts.load()  # this can take seconds, which the process should not wait for
        if self.pauser:
            with self.pauser.held():
                yield
            return
        self.session.pause()
        try:
            yield
        finally:
            self.session.resume()

    def briefly(self, work: Callable[[], T]) -> T:
        """The same moment for all of the work's calls, with a shorter pause. It may run again."""
        return self.pauser.briefly(work) if self.pauser else work()

    def in_pause(self, name: str, read: Callable[[], T]) -> T:
        """Read the JVM's files at the moment that the calls see."""
        return self.pauser.in_pause(name, read) if self.pauser else read()
