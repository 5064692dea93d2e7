"""Reads the objects that a script visits side by side, as one call for each would be slow."""

from __future__ import annotations

from array import array
from collections.abc import Sequence

from hsprobe import _core
from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING, Any
from hsprobe.heap.views import TYPE_NAMES
from hsprobe.records import Result

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.heap import Heap

BATCH_SIZE = 512
LONGEST_BATCHED_TEXT = 4096
# A script that follows one object's links far must not drag all of its neighbours' along.
DEEPEST_BATCH = 4

TEXTS = {"java.lang.String.value", "java.lang.AbstractStringBuilder.value", "java.lang.Enum.name"}
LETTERS = {name: letter for letter, name in TYPE_NAMES.items()}


@dataclass(frozen=True)
class Fields(Result):
    starts: Sequence[int]
    values: Sequence[int]


@dataclass(frozen=True)
class Texts(Result):
    texts: tuple[str | None, ...]


@dataclass(frozen=True)
class Entries(Result):
    kind: str | None
    keys: Sequence[int]
    values: Sequence[int]


@dataclass(frozen=True)
class JavaClass:
    """Where a batch has each field of one class's objects, and its signature's first letter."""

    name: str
    fields: dict[str, tuple[int, str]]
    may_have_text: bool


class Reader:
    """What the batches of one JVM share."""

    def __init__(self, context: Context) -> None:
        self._context = context  # keeps the layouts alive, which the session holds weakly
        self.session = context.session
        self.is_at_rest = context.core_path is not None
        self.classes: dict[int, JavaClass] = {}
        self.subclasses: dict[int, type[Any]] = {}  # of JavaObject, by fingerprint too

    def learn(self, fingerprint: int, address: int) -> JavaClass | None:
        """From one of its objects. None if that is not read whole."""
        view = _core.heap_inspect(self.session, address, 1, 0, 0, 0, False).object
        row = _core.heap_fields(self.session, array("Q", [address]).tobytes()).values
        if row[0] != fingerprint or len(row) != 1 + len(view.slots) + (view.class_name[:1] == "["):
            return None
        fields = {}
        for place, slot in enumerate(view.slots, 1):
            for name in (f"{slot.holder}.{slot.name}", f"{slot.name}"):
                fields[name] = (place, LETTERS.get(slot.type, "L"))
        self.classes[fingerprint] = JavaClass(view.class_name, fields, not TEXTS.isdisjoint(fields))
        return self.classes[fingerprint]


class Batch:
    """Objects that are read together. An address may be 0."""

    __slots__ = ("addresses", "columns", "depth", "heap", "reader", "starts", "texts", "values")

    def __init__(self, heap: Heap, addresses: Sequence[int], depth: int = 0) -> None:
        self.heap = heap
        self.reader = heap.reader
        self.addresses = addresses
        self.depth = depth
        self.starts: Sequence[int] = ()
        self.values: Sequence[int] = ()
        self.texts: Sequence[str | None] = ()
        self.columns: dict[tuple[int, int], Batch] = {}

    def read(self) -> None:
        """Take the values of all its objects' fields."""
        read = _core.heap_fields(self.reader.session, array("Q", self.addresses).tobytes())
        self.starts, self.values = read.starts, read.values

    def java_class(self, index: int) -> JavaClass | None:
        """None for a java.lang.Class, whose fields vary, and for a damaged object."""
        if not self.starts:
            self.read()
        fingerprint = self.values[self.starts[index]]
        if not fingerprint:
            return None
        reader = self.reader
        return reader.classes.get(fingerprint) or reader.learn(fingerprint, self.addresses[index])

    def text(self, index: int) -> str | None:
        """Of a String, a builder or an enum, unless it is long."""
        if not self.texts:
            addresses = array("Q", self.addresses).tobytes()
            self.texts = _core.heap_texts(
                self.reader.session, addresses, LONGEST_BATCHED_TEXT
            ).texts
        return self.texts[index]

    def column(self, fingerprint: int, place: int) -> Batch | None:
        """What one field refers to, in each object of that class.

        None in a live process, where following a reference again should read it again.
        """
        if not self.reader.is_at_rest or self.depth == DEEPEST_BATCH or len(self.starts) == 1:
            return None
        values = self.values
        targets = [values[at + place] if values[at] == fingerprint else 0 for at in self.starts]
        column = self.columns[fingerprint, place] = Batch(self.heap, targets, self.depth + 1)
        column.read()
        return column
