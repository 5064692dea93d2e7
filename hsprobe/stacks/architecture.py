"""A CPU as the debuggers' plugins need it. The values are those of its row in native/cpu."""

from __future__ import annotations

from hsprobe._typing import NamedTuple


class Architecture(NamedTuple):
    """Registers go by gdb's names."""

    name: str
    elf_machine: int
    pc: str
    sp: str
    fp: str
    registers: tuple[str, ...]  # as `Stacks.unwind` takes them
    gregset: tuple[str, ...]  # in the kernel's order
    gregset_in_lldb: tuple[str, ...]
    dwarf_pc: int
    dwarf_sp: int
    dwarf_fp: int
    # Bytes from a frame's fp to its caller's fp, to its return address, and to its end.
    link_offset: int
    return_address_offset: int
    sender_sp_offset: int
    disassembler: str = ""  # the extension that decodes its instructions
    bcp: str = ""  # holds the address of the interpreter's bytecode
    arguments: tuple[str, ...] = ()  # a C function's first ones
