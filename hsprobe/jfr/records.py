"""What `vm.jfr` gives. Times count nanoseconds since 1970, and durations nanoseconds."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._dataclasses import dataclass
from hsprobe.records import Address, Result


@dataclass(frozen=True)
class Buffer:
    """The bytes from `top` to `pos` are committed and not yet flushed."""

    address: Address
    # "thread-local-java", "thread-local-native", "thread-local" (of a dead thread, or set aside
    # during a large event), "global", "transient", "checkpoint" or "string-pool"
    kind: str
    owner: Address | None  # a Thread
    owner_name: str | None
    start: Address
    top: Address | None  # None while a thread copies the data out
    pos: Address
    size: int
    used_bytes: int | None
    unflushed_bytes: int | None
    events: int | None  # the unflushed ones; for the last two kinds, checkpoints or strings
    first: int | None
    last: int | None
    flags: tuple[str, ...]  # "retired", "leased", "excluded", "flushing"

    @property
    def holds_events(self) -> bool:
        """False for the buffers of constants and strings."""
        return self.kind not in ("checkpoint", "string-pool")


@dataclass(frozen=True)
class Setting:
    name: str  # such as "jdk.ThreadSleep#threshold"
    value: str | None


@dataclass(frozen=True)
class Recording:
    id: int
    name: str | None
    state: str | None
    destination: str | None
    to_disk: bool
    dump_on_exit: bool
    max_size: int | None
    start: int | None
    stop: int | None
    duration: int | None
    max_age: int | None
    settings: tuple[Setting, ...]


@dataclass(frozen=True)
class Buffers(Result):
    buffers: tuple[Buffer, ...]
    recordings: tuple[Recording, ...]
    repository: str | None

    def __iter__(self) -> Iterator[Buffer]:
        return iter(self.buffers)


@dataclass(frozen=True)
class Anomaly:
    rule: str
    address: Address
    message: str


@dataclass(frozen=True)
class Audit(Result):
    anomalies: tuple[Anomaly, ...]
