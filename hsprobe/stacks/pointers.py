"""What the debuggers' printers and names are made from."""

from __future__ import annotations

from hsprobe._dataclasses import dataclass
from hsprobe._typing import NamedTuple
from hsprobe.records import Address, Result


@dataclass(frozen=True)
class Pointee(Result):
    """What a pointer of one of JNI's or HotSpot's types stands for."""

    description: str | None
    flaw: str | None  # why it stands for nothing
    object: Address | None
    thread: Address | None  # the JavaThread that alone may use it
    thread_name: str | None


class FieldPlace(NamedTuple):
    name: str  # with its class
    holder: Address  # the instance, or the java.lang.Class


class NamedThread(NamedTuple):
    name: str
    os_id: int


@dataclass(frozen=True)
class NamedThreads(Result):
    threads: tuple[NamedThread, ...]


@dataclass(frozen=True)
class CurrentThread(Result):
    address: Address | None  # the JavaThread
    object: Address | None  # as Thread.currentThread() gives it
    name: str | None


class NamedCode(NamedTuple):
    start: int
    size: int
    name: str


@dataclass(frozen=True)
class CodeNames(Result):
    parts: tuple[NamedCode, ...]  # by address
