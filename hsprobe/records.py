"""What every result is made of, and its JSON form."""

from __future__ import annotations

import math
import warnings
from _thread import get_ident
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from hsprobe._dataclasses import dataclass, field_names
from hsprobe._typing import Any, TypeVar, overload
from hsprobe.errors import PartialResultWarning

T = TypeVar("T")

_unwarned_threads: list[int] = []


@contextmanager
def unwarned() -> Iterator[None]:
    """This thread's partial results give no warning. The filters of `warnings` would not do: all
    threads share them, and two that change them at once can leave them so for good."""
    _unwarned_threads.append(get_ident())
    try:
        yield
    finally:
        _unwarned_threads.remove(get_ident())


class Address(int):
    """An address in the target. It prints in hex."""

    __slots__ = ()

    def __repr__(self) -> str:
        return hex(self)


@dataclass(frozen=True)
class Problem:
    """A part of a result that could not be read."""

    what: str
    cause: str
    address: Address | None = None

    def __str__(self) -> str:
        return f"{self.what}: {self.cause}"


@dataclass(frozen=True)
class Result:
    """An answer. It is complete unless it has problems, and then making it gives a warning."""

    problems: tuple[Problem, ...]

    def __post_init__(self) -> None:
        if self.problems and get_ident() not in _unwarned_threads:
            message = f"partial {type(self).__name__}; missing {self.problems[0]}"
            warnings.warn(message, PartialResultWarning, stacklevel=5)


@dataclass(frozen=True)
class Location:
    """An address in native code or data. `offset` is in the function, or else in the module."""

    address: Address
    module: str | None
    function: str | None
    offset: int

    def __str__(self) -> str:
        name = self.function or self.module
        return f"{name}+{self.offset:#x}" if name else ""


class LazySequence(Sequence[T]):
    """Rows that stay in the C core's memory until they are asked for."""

    def __init__(self, rows: Sequence[T]) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return [self._rows[i] for i in range(*index.indices(len(self)))]
        return self._rows[index]

    def __repr__(self) -> str:
        return f"<{len(self)} rows>"


def decode_java_text(raw: bytes) -> str:
    """Decode the VM's modified UTF-8. Bytes that are not that become `\\xNN`."""
    try:
        halves = raw.replace(b"\xc0\x80", b"\0").decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        return raw.decode("utf-8", "backslashreplace")
    return halves.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def to_json(value: object) -> Any:
    """The record as plain dicts and lists, with addresses as `0x…` strings."""
    if value is None or type(value) in (int, str, bool):
        return value
    if isinstance(value, Address):
        return hex(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if (names := field_names(value)) is not None:
        return {name: to_json(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, Sequence):
        return [to_json(item) for item in value]
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def human_size(size: int) -> str:
    for unit, shift in (("T", 40), ("G", 30), ("M", 20), ("K", 10)):
        if abs(size) >= 1 << shift:
            return f"{size / (1 << shift):.1f}".removesuffix(".0") + unit
    return f"{size}B"
