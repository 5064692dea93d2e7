"""A Java object with its values, as `inspect` gives it."""

from __future__ import annotations

import struct

from hsprobe._dataclasses import dataclass
from hsprobe._typing import Any, Union
from hsprobe.records import Address, Result

Primitive = Union[bool, int, float, str]

TYPE_NAMES = dict(
    zip("ZBCSIJFD", ["boolean", "byte", "char", "short", "int", "long", "float", "double"])
)


@dataclass(frozen=True)
class View:
    """An object as it was at one moment. The fields from `kind` on are empty in a raw view."""

    address: Address
    class_name: str
    size: int
    length: int | None  # of an array or a string
    text: str | None  # a string's first characters; for a java.lang.Class, that class's name
    expanded: bool  # false past the depth limit, and where the object was shown before
    slots: tuple[Slot, ...]
    # "list", "set", "queue", "map", "thread local", "builder", "box", "enum" or "bytes"
    kind: str | None = None
    count: int | None = None  # a collection's entries, or a builder's characters
    capacity: int | None = None  # how many its array has room for; a hash table's buckets
    value: Primitive | None = None  # a box's, a builder's first characters, or an enum's name
    hex: str | None = None  # the first bytes of a byte[]
    thread_name: str | None = None  # of a java.lang.Thread
    entries: tuple[Entry, ...] = ()


@dataclass(frozen=True)
class Slot:
    """A field, or an array's element."""

    name: str | None
    holder: str | None
    type: str
    is_static: bool
    value: Primitive | Address | None
    object: View | None  # what a reference leads to, unless that is damaged


@dataclass(frozen=True)
class Entry:
    """Of a collection. Only a map has keys, and a ThreadLocal, whose keys are threads."""

    key: Address | None
    value: Address | None
    key_object: View | None  # None for null and for damage
    object: View | None
    is_stale: bool  # its weak key has been collected, and Java has yet to remove it


@dataclass(frozen=True)
class Inspection(Result):
    object: View


def type_name(signature: str) -> str:
    """`[I` as `int[]`."""
    element = signature.lstrip("[")
    name = TYPE_NAMES.get(element) or element[1:].rstrip(";").replace("/", ".") or "Object"
    return name + "[]" * (len(signature) - len(element))


def value_of(kind: str, bits: int) -> Primitive | Address | None:
    """From the first letter of a signature, and a value's 64 bits."""
    if kind in "L[":
        return Address(bits) if bits else None
    if kind == "C":
        return chr(bits)
    value: Primitive = struct.unpack_from(
        {"Z": "<?", "F": "<f", "D": "<d"}.get(kind, "<q"), struct.pack("<Q", bits % 2**64)
    )[0]
    return value


def slot_from_bits(
    name: str | None,
    holder: str | None,
    signature: str,
    bits: int,
    is_static: bool,
    object: View | None,
) -> Slot:
    return Slot(name, holder, type_name(signature), is_static, value_of(signature[0], bits), object)


def view_from_parts(characters: str | None, boxed: Slot | None, **parts: Any) -> View:
    return View(**parts, value=boxed.value if boxed else characters)
