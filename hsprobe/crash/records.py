"""What `vm.crash()` gives, and the evidence that it is drawn from."""

from __future__ import annotations

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING
from hsprobe.records import Address, Result

if TYPE_CHECKING:
    from hsprobe.stacks.backtraces import MixedFrame


@dataclass(frozen=True)
class Finding:
    """One explanation of a crash."""

    kind: str  # for programs; docs/crashes.md lists them
    summary: str
    evidence: tuple[str, ...] = ()
    remedy: str | None = None
    is_inferred: bool = False
    command: str = ""  # that shows more


@dataclass(frozen=True)
class Signature(Result):
    """Equal for the same crash in another run. Both are None if the process had not crashed."""

    signature: str | None  # 16 hex digits
    text: str | None  # that they are the hash of


@dataclass(frozen=True)
class Crash(Result):
    """Why the process crashed. `vm.stacks.termination()` has the signal and the address."""

    kind: str
    summary: str
    evidence: tuple[str, ...]
    remedy: str | None
    is_inferred: bool
    command: str  # that shows more; may be empty
    blamed: MixedFrame | None  # the innermost that does not merely act for its caller
    java_caller: MixedFrame | None  # the innermost line of the program's own Java code
    signature: str
    signature_text: str


@dataclass(frozen=True)
class BufferOwner(Result):
    object: Address | None
    class_name: str | None
    start: Address
    size: int
    is_mapped: bool
    state: str | None  # "cleaned", "closed" or "in use"


@dataclass(frozen=True)
class FreedSource(Result):
    block: Address | None
    size: int
    offset: int
    held_by: str | None  # the register that points at it; None if free() had stored the value


@dataclass(frozen=True)
class HandleOwner:
    object: Address
    field: str
    handle: Address


@dataclass(frozen=True)
class HandleOwners(Result):
    owners: tuple[HandleOwner, ...]
