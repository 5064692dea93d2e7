"""Who waits for whom, and what that adds up to: `vm.waits()`."""

from __future__ import annotations

from hsprobe._typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.waits.records import WaitGraph


def read_waits(context: Context) -> WaitGraph:
    # Imported here, so that the records can be had without the rest.
    from hsprobe.waits.building import build

    with context.paused():
        return build(context)
