"""Java objects for scripts: fields read as attributes, arrays and collections as sequences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from hsprobe import _core
from hsprobe._dataclasses import dataclass, field
from hsprobe._typing import TYPE_CHECKING, Any, Callable
from hsprobe.heap.batches import BATCH_SIZE, Batch, Entries, JavaClass
from hsprobe.heap.views import value_of
from hsprobe.records import Address, Result

if TYPE_CHECKING:
    from hsprobe.heap import Heap
    from hsprobe.heap.views import Slot, View

NEW = object.__new__
ELEMENTS_PER_READ = 4096
LONGEST_STRING = (1 << 31) - 1
BOXES = frozenset(
    f"java.lang.{name}"
    for name in ("Boolean", "Byte", "Character", "Short", "Integer", "Long", "Float", "Double")
)


class Collected:
    """Stands for a weak key that is gone, in an entry that Java has yet to remove."""

    def __repr__(self) -> str:
        return "<collected>"


def objects_at(heap: Heap, addresses: Sequence[int]) -> Iterator[Any]:
    """A JavaObject for each address, None for 0 and a `Collected` for -1."""
    for first in range(0, len(addresses), BATCH_SIZE):
        some = addresses[first : first + BATCH_SIZE]
        batch = Batch(heap, some if min(some) >= 0 else [max(each, 0) for each in some])
        batch.read()
        for index, address in enumerate(some):
            yield member(batch, index) if address > 0 else Collected() if address else None


def member(batch: Batch, index: int) -> JavaObject:
    """Of a batch that has been read. It gets a subclass with a property for each field, which is
    several times as quick as `__getattr__`."""
    start = batch.starts[index]
    made: JavaObject = NEW(
        batch.reader.subclasses.get(batch.values[start]) or subclass_for(batch, index)
    )
    made._batch = batch
    made._index = index
    made._start = start
    return made


def subclass_for(batch: Batch, index: int) -> type[JavaObject]:
    known = batch.java_class(index)
    if not known:
        return JavaObject
    members: dict[str, object] = {
        name: property(getter(*where))
        for name, where in known.fields.items()
        if "." not in name and name[:2] != "__" and not hasattr(JavaObject, name)
    }
    subclass = type("JavaObject", (JavaObject,), {**members, "__slots__": ()})
    batch.reader.subclasses[batch.values[batch.starts[index]]] = subclass
    return subclass


def getter(place: int, letter: str) -> Callable[[JavaObject], Any]:
    if letter in "IJSB":
        return lambda self: self._batch.values[self._start + place]
    if letter == "Z":
        return lambda self: self._batch.values[self._start + place] != 0
    if letter == "L":
        return lambda self: follow(self._batch, self._index, place)
    return lambda self: value_of(letter, self._batch.values[self._start + place])


def follow(batch: Batch, index: int, place: int) -> JavaObject | None:
    start = batch.starts[index]
    address = batch.values[start + place]
    if not address:
        return None
    key = (batch.values[start], place)
    column = batch.columns.get(key) or batch.column(*key)
    return member(column, index) if column else JavaObject(batch.heap, address)


def plain(value: Any) -> Any:
    """A String, a builder, an enum or a box as its Python value; anything else as it is."""
    if not isinstance(value, JavaObject):
        return value
    if value.class_name_ in BOXES:
        return value["value"]
    text = value.text_
    return value if text is None else text


class JavaObject:
    """`object.name` is a field, and so is `object["name"]`, which `object["a.Base.name"]` can
    qualify. A java.lang.Class has its class's static fields too.

    An array or one of the JDK's collections has a length, and iterates over its elements or keys.
    `str()` of a String, a builder, an enum or a box is its text, and `bytes()` reads a byte[].

    Our own attributes end in `_`, to stay clear of Java's. `retained`, `dominator` and
    `referrers()` work without it too, unless the object has a field of that name.
    """

    __slots__ = ("__dict__", "__weakref__", "_batch", "_index", "_start")

    def __init__(self, heap: Heap, address: int) -> None:
        self._batch = Batch(heap, (address,))
        self._index = self._start = 0

    @property
    def _heap(self) -> Heap:
        return self._batch.heap

    @property
    def address_(self) -> Address:
        """Where it is. In a live process that holds until the JVM runs again."""
        return Address(self._batch.addresses[self._index])

    @cached_property
    def view_(self) -> View:
        """Its raw fields."""
        return self._heap.inspect(self.address_, limit=0, characters=0).object

    @property
    def class_name_(self) -> str:
        """As `Class.getName()` gives it."""
        known = self._batch.java_class(self._index)
        return known.name if known else self.view_.class_name

    @property
    def kind_(self) -> str | None:
        """What `content_` makes of it. See `View.kind`; None for other objects."""
        return self._summary.kind

    @property
    def text_(self) -> str | None:
        """Of a String or a builder, or an enum's name. None for other objects."""
        text = self._batch.text(self._index)
        if text is not None:
            return text
        known = self._batch.java_class(self._index)
        if known and not known.may_have_text:
            return None
        view = self._heap.content(self.address_, depth=0, characters=LONGEST_STRING).object
        if view.class_name == "java.lang.String":
            return view.text or ""
        return str(view.value) if view.kind in ("builder", "enum") else None

    @property
    def content_(self) -> Any:
        """Its Python value: a dict, a list, a str, bytes or a number; otherwise the object itself.

        Strings, builders, enums and boxes inside it are converted too, and other objects stay
        `JavaObject`s. So do the keys of a map in which two would become equal.
        """
        if self.class_name_ == "[B":
            return bytes(self)
        if self.class_name_.startswith("["):
            return [*map(plain, self)]
        simple = plain(self)
        if simple is not self or not self._entries.kind:
            return simple
        if not self._has_keys:
            return [*map(plain, self)]
        pairs = [(key, plain(value)) for key, value in self.items_()]
        converted = {plain(key): value for key, value in pairs}
        return converted if len(converted) == len(pairs) else dict(pairs)

    @property
    def retained_(self) -> int:
        """The bytes that would be freed with it; 0 if it is unreachable already."""
        return self._heap.retention(self.address_).retained

    @property
    def dominator_(self) -> JavaObject | None:
        """The nearest object that every path from a root to this one passes, if there is one."""
        address = self._heap.retention(self.address_).dominator
        return None if address is None else JavaObject(self._heap, address)

    def referrers_(self) -> Objects:
        """The reachable objects that refer to it."""
        return self._heap.referring_objects(self.address_)

    def items_(self) -> Iterator[tuple[Any, Any]]:
        """A map's keys and values, or each thread with its value of a ThreadLocal."""
        if not self._has_keys:
            raise TypeError(f"{self!r} is not a map")
        entries = self._entries
        return zip(objects_at(self._heap, entries.keys), objects_at(self._heap, entries.values))

    @cached_property
    def _summary(self) -> View:
        return self._heap.content(self.address_, depth=0, characters=0).object

    @cached_property
    def _entries(self) -> Entries:
        return _core.heap_entries(self._heap.reader.session, self.address_, 0, LONGEST_STRING)

    @property
    def _has_keys(self) -> bool:
        return not self.class_name_.startswith("[") and self._entries.kind in (
            "map",
            "thread local",
        )

    def _value(self, slot: Slot) -> Any:
        return JavaObject(self._heap, slot.value) if isinstance(slot.value, Address) else slot.value

    def _elements(self, first: int, count: int) -> Iterator[Any]:
        name = self.class_name_
        if not name.startswith("["):
            if not self._entries.kind:
                raise TypeError(f"{self!r} is neither an array nor one of the JDK's collections")
            held = self._entries.keys if self._has_keys else self._entries.values
            return objects_at(self._heap, held[first : first + count])
        values = _core.heap_entries(self._heap.reader.session, self.address_, first, count).values
        if name[1] in "L[":
            return objects_at(self._heap, values)
        return iter(values) if name[1] in "BSIJ" else (value_of(name[1], bits) for bits in values)

    def _field(self, known: JavaClass, name: str) -> Any:
        place, letter = known.fields[name]
        if letter == "L":
            return follow(self._batch, self._index, place)
        return value_of(letter, self._batch.values[self._batch.starts[self._index] + place])

    def __getattr__(self, name: str) -> Any:
        if name[:2] == "__" or name == "_batch":
            raise AttributeError(name)
        try:
            known = self._batch.java_class(self._index)
            return self._field(known, name) if known else self[name]
        except KeyError:
            if name in ("retained", "dominator", "referrers"):
                return getattr(self, f"{name}_")
            raise AttributeError(f"{self.class_name_} has no field {name}") from None

    def __getitem__(self, key: int | str) -> Any:
        if isinstance(key, int):
            if self._has_keys:
                raise TypeError(f"{self!r} is a map. Look the key up in its `content_`")
            for element in self._elements(range(len(self))[key], 1):
                return element
            raise IndexError(f"element {key} of {self!r} cannot be read")
        known = self._batch.java_class(self._index)
        if known:
            return self._field(known, key)
        for slot in reversed(self.view_.slots):
            if key in (slot.name, f"{slot.holder}.{slot.name}"):
                return self._value(slot)
        raise KeyError(key)

    def __iter__(self) -> Iterator[Any]:
        if not self.class_name_.startswith("["):
            yield from self._elements(0, LONGEST_STRING)
            return
        for first in range(0, len(self), ELEMENTS_PER_READ):
            yield from self._elements(first, ELEMENTS_PER_READ)

    def __len__(self) -> int:
        batch, index = self._batch, self._index
        known = batch.java_class(index)
        if known and known.name.startswith("["):
            return batch.values[batch.starts[index] + 1]
        view = self._summary
        length = view.length if view.count is None else view.count
        if view.kind == "thread local":
            return len(self._entries.keys)
        if length is None:
            raise TypeError(f"{self!r} has no length")
        return length

    def __bytes__(self) -> bytes:
        if self.class_name_ != "[B":
            return bytes(iter(self))
        return b"".join(
            bytes(bits & 0xFF for bits in self._elements(first, ELEMENTS_PER_READ))
            for first in range(0, len(self), ELEMENTS_PER_READ)
        )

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
        text = self._batch.text(self._index) or self.text_
        if text is not None:
            return text
        return str(self["value"]) if self.class_name_ in BOXES else repr(self)


@dataclass(frozen=True)
class Objects(Result):
    """Iterates over `JavaObject`s, by address."""

    heap: Heap
    addresses: Sequence[Address]
    words: Sequence[int] = field(default=(), repr=False, compare=False)  # see `Found`

    def __len__(self) -> int:
        return len(self.addresses)

    def __getitem__(self, index: int) -> JavaObject:
        return JavaObject(self.heap, self.addresses[index])

    def __iter__(self) -> Iterator[JavaObject]:
        return objects_at(self.heap, self.words or self.addresses)
