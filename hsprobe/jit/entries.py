"""Where a debugger can stop a method; see native/jit/entries.h."""

from __future__ import annotations

from hsprobe._dataclasses import dataclass
from hsprobe.records import Address, Result
from hsprobe.stacks.records import Method


@dataclass(frozen=True)
class MethodEntry:
    """Each address is 0 where the method has no such thing."""

    method: Method
    first_bytecode: int
    function: int
    nmethod: int
    compiled_entry: int
    tier: int
    is_entrant: bool


@dataclass(frozen=True)
class MethodEntries(Result):
    methods: tuple[MethodEntry, ...]


@dataclass(frozen=True)
class InterpreterEntries(Result):
    addresses: tuple[Address, ...]


@dataclass(frozen=True)
class Functions(Result):
    addresses: tuple[Address, ...]


@dataclass(frozen=True)
class Symbol(Result):
    text: str


@dataclass(frozen=True)
class Lineage(Result):
    """An object, with the names of its class and of those above it."""

    address: Address
    classes: tuple[str, ...]


@dataclass(frozen=True)
class FaultSite(Result):
    """What tells whether libjvm meant an instruction of its own to fault."""

    is_safe_fetch: bool
    serialize_page: int  # that older VMs protect to order their threads' stores, or 0
