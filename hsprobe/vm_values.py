"""The VM's own C++ objects, statics and constants: `vm.vm_object()` and the next two."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from hsprobe import _core
from hsprobe._dataclasses import dataclass, replace
from hsprobe._typing import TYPE_CHECKING, Any, NamedTuple
from hsprobe.errors import InputError
from hsprobe.heap.addresses import HeapEffort, find_owners_of_all
from hsprobe.layout_report import dwarf_of_type
from hsprobe.records import Address, Problem, Result

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.heap.records import Owner

POINTER = re.compile(r".*\*|address|\w*[oO]op|OopHandle|j(object|weak|class|methodID)")
SIGNED = re.compile(
    r"(signed )?(char|short|int|long|long long)( int)?|j(byte|short|int|long)|s[1248]"
    r"|intx|int(8|16|32|64|ptr)_t|ssize_t|ptrdiff_t|pid_t"
)


@dataclass(frozen=True)
class VmValue:
    name: str
    type: str
    holder: str | None  # the type that declares a field
    address: Address
    size: int | None
    # None for an array or a larger struct. A small struct gives its bits.
    value: Address | int | float | None
    owners: tuple[Owner, ...] = ()  # of what a pointer leads to, as `whatis` gives them


def vm_value(*, has_value: bool, bits: int, **rest: Any) -> VmValue:
    type_name, size = rest["type"], rest["size"]
    value: Address | int | float | None = bits
    if not has_value:
        value = None
    elif size == 8 and POINTER.fullmatch(type_name):
        value = Address(bits)
    elif (type_name.removeprefix("j"), size) in (("float", 4), ("double", 8)):
        (value,) = struct.unpack("<f" if size == 4 else "<d", bits.to_bytes(size, "little"))
    elif SIGNED.fullmatch(type_name):
        value = int.from_bytes(bits.to_bytes(size, "little"), "little", signed=True)
    return VmValue(value=value, **rest)


class RawValues(NamedTuple):
    values: tuple[VmValue, ...]
    dynamic_type: str | None
    left_out: int
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class VmValues(Result):
    values: tuple[VmValue, ...]

    def __iter__(self) -> Iterator[VmValue]:
        return iter(self.values)

    def __getitem__(self, name: str) -> Address | int | float | None:
        return {each.name: each.value for each in self.values}[name]


@dataclass(frozen=True)
class VmObject(VmValues):
    type: str  # as it was asked for; nothing proves that one is there
    address: Address
    dynamic_type: str | None  # by its vtable, if it has one and libjvm has its symbols
    left_out: int  # fields whose offsets are not known for this very build


@dataclass(frozen=True)
class VmConstant:
    name: str
    value: int


@dataclass(frozen=True)
class VmConstants(Result):
    constants: tuple[VmConstant, ...]

    def __iter__(self) -> Iterator[VmConstant]:
        return iter(self.constants)


def _matches(name: str, pattern: str) -> bool:
    return pattern.lower() in name.lower() or fnmatchcase(name.lower(), pattern.lower())


def _explained(
    context: Context, values: Sequence[VmValue]
) -> tuple[tuple[VmValue, ...], tuple[Problem, ...]]:
    pointers = [each.value for each in values if isinstance(each.value, Address) and each.value]
    owners, problems = find_owners_of_all(context, pointers, HeapEffort.BY_HEADER)
    return tuple(
        replace(each, owners=owners.get(each.value, ()))
        if isinstance(each.value, Address)
        else each
        for each in values
    ), problems


def read_object(context: Context, type_name: str, address: int) -> VmObject:
    if not type_name.isprintable():
        raise InputError(f"`{type_name}` is not the name of a type")
    if not 0 < address < 1 << 64:
        raise InputError(f"{address:#x} is not a possible address")
    more = dwarf_of_type(context, type_name)
    with context.paused():
        raw = _core.vm_object(context.session, os.fsencode(type_name), more, address)
        values, problems = _explained(context, raw.values)
    facts = type_name, Address(address), raw.dynamic_type, raw.left_out
    return VmObject((*raw.problems, *problems), values, *facts)


def read_statics(context: Context, pattern: str) -> VmValues:
    with context.paused():
        raw = _core.vm_statics(context.session)
        values, problems = _explained(
            context, [it for it in raw.values if _matches(it.name, pattern)]
        )
    return VmValues((*raw.problems, *problems), values)


def list_constants(context: Context, pattern: str) -> VmConstants:
    found = _core.vm_constants(context.session)
    return replace(found, constants=tuple(it for it in found if _matches(it.name, pattern)))
