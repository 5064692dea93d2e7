"""The VM operation in progress, and the threads that it waits for."""

from __future__ import annotations

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING, Any
from hsprobe.records import Address, Result

if TYPE_CHECKING:
    from hsprobe.stacks.records import Frame


@dataclass(frozen=True)
class OperationThread:
    name: str
    address: Address
    os_id: int
    state: str | None  # such as "in Java" or "in the VM"; None for one of the VM's own
    frames: tuple[Frame, ...]


@dataclass(frozen=True)
class Operation(Result):
    name: str | None  # None if there is none. JDK 8 and 11 have safepoints without one
    detail: str | None  # a collection's cause or a handshake's name, where the VM logs it
    safepoint: str  # "none", "beginning" or "reached"
    seconds: float | None  # since it began, as exact as the clock's uptime
    requester: OperationThread | None
    waits_for: tuple[OperationThread, ...]  # yet to stop for the safepoint, or to take a handshake

    @property
    def title(self) -> str | None:
        """Its name, with the detail in parentheses."""
        return f"{self.name} ({self.detail})" if self.detail else self.name


def operation_from_parts(*, nanos: int | None, **rest: Any) -> Operation:
    return Operation(seconds=None if nanos is None else nanos / 1e9, **rest)
