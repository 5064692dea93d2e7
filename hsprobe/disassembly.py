"""Machine code: `vm.disassemble()`."""

from __future__ import annotations

import importlib
from collections.abc import Iterator

from hsprobe import _core
from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import InputError, UnavailableError
from hsprobe.records import Address, Result
from hsprobe.stacks.choice import thread_choice

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.stacks.backtraces import Backtrace
    from hsprobe.stacks.records import Frame, Method

UNLIMITED = (1 << 64) - 1


@dataclass(frozen=True)
class Instruction:
    address: Address
    size: int
    bytes: str  # in hex
    text: str | None  # None for bytes that are not known to be an instruction
    label: str | None  # such as "verified entry point"
    comment: str | None  # names its callee, object, class, symbol or constant
    inlining: tuple[Frame, ...]  # innermost first; empty where the JIT recorded nothing near


@dataclass(frozen=True)
class Listing:
    """One routine, or the part of it around `marked`."""

    kind: str  # "compiled method", "interpreter", "stub", "function", or "memory" if unknown
    name: str | None
    module: str | None
    start: Address
    size: int
    method: Method | None
    compile_id: int
    tier: int
    osr_bci: int | None
    state: str | None  # "in use", "not entrant" or "being installed"
    marked: Address | None  # the frame's pc, or the address that was asked for
    access: str | None  # what the instruction at a thread's pc reads or writes
    omitted_before: int  # instructions
    omitted_after: int
    instructions: tuple[Instruction, ...]

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self.instructions)


@dataclass(frozen=True)
class Disassembly(Result):
    listings: tuple[Listing, ...]  # of a method, the code in use comes first
    thread: Backtrace | None  # if the code is that of one of its frames
    frame: int | None

    def __iter__(self) -> Iterator[Listing]:
        return iter(self.listings)


LIBRARIES = {
    "_zydis": "Zydis 4 with its headers, which is libzydis-dev",
    "_capstone": "Capstone 4 or 5 with its headers, which is libcapstone-dev",
}


def _decoder(context: Context) -> object:
    name = _core.describe_architecture(context.session).disassembler
    try:
        return importlib.import_module(f"hsprobe.{name}").decoder
    except ImportError as error:
        raise UnavailableError(
            f"the disassembler cannot be loaded ({error}). Install {LIBRARIES[name]} on Debian, "
            "and build hsprobe again"
        ) from None


def _method_query(name: str | None) -> tuple[str | None, str | None, str | None]:
    qualified, parenthesis, signature = (name or "").partition("(")
    class_name, _, method = qualified.replace("::", ".").rpartition(".")
    return (class_name, method, parenthesis + signature) if class_name and method else (None,) * 3


def disassemble(
    context: Context,
    where: int | str | None,
    thread: int | str | None,
    frame: int | None,
    around: int | None,
    intel: bool,
    host_id: bool,
) -> Disassembly:
    name, address = (where, None) if isinstance(where, str) else (None, where)
    if where is not None and (thread is not None or frame is not None):
        raise InputError("give an address or a name, or else a thread and a frame, not both")
    if name is not None and not (name and name.isprintable()):
        raise InputError(f"`{name}` names no code. Write a method as java.lang.String.indexOf")
    for number, what in ((address, "address"), (frame, "frame"), (around, "count")):
        if number is not None and not 0 <= number < UNLIMITED:
            raise InputError(f"{number} is not a possible {what}")
    return _core.disassemble(
        *(context.session, _decoder(context), intel, UNLIMITED if around is None else around),
        *(name, _method_query(name), address is not None, address or 0),
        *(thread_choice(thread, host_id), UNLIMITED if frame is None else frame),
    )
