"""What every topic needs of an open JVM."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hsprobe._core import Session
    from hsprobe.layout import Layouts
    from hsprobe.runtime import Identity


@dataclass(frozen=True)
class Context:
    session: Session
    identity: Identity
    layouts: Layouts
    core_path: str | None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hold a live process still, so that several calls see the same moment."""
        self.layouts.load()  # this can take seconds, which the process should not wait for
        self.session.pause()
        try:
            yield
        finally:
            self.session.resume()
