"""Java objects for scripts: fields read as attributes, arrays as sequences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hsprobe.records import Address, Result

if TYPE_CHECKING:
    from hsprobe.heap import Heap
    from hsprobe.heap.records import Slot, View

ELEMENTS_PER_READ = 4096
LONGEST_STRING = (1 << 31) - 1


class JavaObject:
    """`object.name` is a field, and so is `object["name"]`, which `object["a.Base.name"]` can
    qualify. A java.lang.Class has its class's static fields too. `str()` of a String is its text.

    Our own attributes end in `_`, to stay clear of Java's.
    """

    def __init__(self, heap: Heap, address: int) -> None:
        self._heap = heap
        self.address_ = Address(address)

    @cached_property
    def view_(self) -> View:
        return self._heap.inspect(self.address_, limit=0, characters=0).object

    @property
    def class_name_(self) -> str:
        return self.view_.class_name

    def _value(self, slot: Slot) -> Any:
        return JavaObject(self._heap, slot.value) if isinstance(slot.value, Address) else slot.value

    def _elements(self, first: int, count: int) -> list[Any]:
        if not self.class_name_.startswith("["):
            raise TypeError(f"{self!r} is not an array")
        view = self._heap.inspect(self.address_, first=first, limit=count, characters=0).object
        return [self._value(slot) for slot in view.slots]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_heap":
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"{self.class_name_} has no field {name}") from None

    def __getitem__(self, key: int | str) -> Any:
        if isinstance(key, int):
            return self._elements(range(len(self))[key], 1)[0]
        for slot in reversed(self.view_.slots):
            if key in (slot.name, f"{slot.holder}.{slot.name}"):
                return self._value(slot)
        raise KeyError(key)

    def __iter__(self) -> Iterator[Any]:
        for first in range(0, len(self), ELEMENTS_PER_READ):
            yield from self._elements(first, ELEMENTS_PER_READ)

    def __len__(self) -> int:
        if self.view_.length is None:
            raise TypeError(f"{self!r} has no length")
        return self.view_.length

    def __bool__(self) -> bool:
        return True

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(slot.name for slot in self.view_.slots if slot.name)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, JavaObject) and other.address_ == self.address_

    def __hash__(self) -> int:
        return self.address_

    def __repr__(self) -> str:
        return f"<{self.class_name_} {self.address_:#x}>"

    def __str__(self) -> str:
        if self.class_name_ != "java.lang.String":
            return repr(self)
        view = self._heap.inspect(self.address_, depth=0, characters=LONGEST_STRING).object
        return view.text or ""


@dataclass(frozen=True)
class Objects(Result):
    """Iterates over `JavaObject`s, by address."""

    heap: Heap
    addresses: Sequence[Address]

    def __len__(self) -> int:
        return len(self.addresses)

    def __getitem__(self, index: int) -> JavaObject:
        return JavaObject(self.heap, self.addresses[index])

    def __iter__(self) -> Iterator[JavaObject]:
        return (JavaObject(self.heap, address) for address in self.addresses)
