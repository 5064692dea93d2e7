"""An ELF file whose symbols and unwind info describe the Java frames of one stop.

lldb names a frame by its pc alone, and all interpreted methods share their pcs. So each Java frame
gets a made-up pc of its own, with a symbol, and unwind info that gives its caller as constants.
Only the frame that native code returns to keeps its real pc, and picks its caller by its sp.
Wherever hsprobe knows no caller, the frame pointer gives one, as it would without this file.
"""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

from hsprobe._typing import NamedTuple, Union
from hsprobe.stacks.architecture import Architecture
from hsprobe.stacks.backtraces import Backtrace, MixedFrame
from hsprobe.stacks.pointers import NamedCode
from hsprobe.text import harmless

# Past x86-64's addresses, and on AArch64 in the gap between a program and its libraries.
MADE_UP_PCS = 0xD000_0000_0000
SPACING = 16
SKEW = 3  # a function starts a byte before its pc, which AArch64 wants aligned

CFA_EXPRESSION, CFA_VALUE_EXPRESSION = b"\x0f", b"\x16"
CONSTANT, DEREFERENCE, DIFFERS, BRANCH, SKIP = b"\x0e", b"\x06", b"\x2e", b"\x28", b"\x2f"
NOTHING = b"\x96"
FIRST_BASE_REGISTER = 0x70  # DW_OP_breg0
# A branch reaches 32 KB.
ROWS_IN_REACH = 1000

PROGBITS, SYMTAB, STRTAB, NOBITS = 1, 2, 3, 8
ALLOCATED, CODE_IN_MEMORY = 0x2, 0x7  # writable too, so that lldb reads it from the process
GLOBAL_FUNCTION = 0x12
HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")

# Its name, type, flags and address, and its content or else its size.
Section = tuple[str, int, int, int, Union[bytes, bytearray, int]]


class Place(NamedTuple):
    pc: int
    sp: int
    fp: int


class Function(NamedTuple):
    start: int
    size: int
    name: str
    callers: dict[int | None, Place]  # by this frame's sp, if that matters
    frames: dict[int | None, MixedFrame]  # that it stands for, likewise


def is_made_up(pc: int) -> bool:
    return pc >> 32 == MADE_UP_PCS >> 32


def leb(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + leb(number >> 7)


def constant(number: int) -> bytes:
    return CONSTANT + struct.pack("<Q", number)


def register(number: int, offset: int = 0) -> bytes:
    """Its value, plus an offset below 64."""
    return bytes([FIRST_BASE_REGISTER + number, offset])


def jump(operation: bytes, distance: int) -> bytes:
    return operation + struct.pack("<h", distance)


def choice(values: dict[int | None, int], otherwise: bytes, own_sp: bytes) -> bytes:
    """An expression for the value that goes with the frame's sp."""
    parts = [constant(values[None]) if None in values else otherwise]
    to_end = len(parts[0])
    for row, (sp, value) in enumerate(values.items(), 1):
        if sp is None:
            continue
        found = constant(value) + jump(SKIP, to_end)
        parts.append(own_sp + constant(sp) + DIFFERS + jump(BRANCH, len(found)) + found)
        to_end += len(parts[-1])
        if row % ROWS_IN_REACH == 0:  # earlier rows leave through this jump; others pass over it
            onward = jump(SKIP, to_end)
            parts.append(jump(SKIP, len(onward)) + onward)
            to_end = len(parts[-1]) - len(onward)
    code = b"".join(reversed(parts)) + NOTHING  # lldb 14 cannot jump to an expression's end
    return leb(len(code)) + code


def rules(function: Function, cpu: Architecture) -> bytes:
    own_sp = register(cpu.dwarf_sp)
    # This names the frame. lldb takes three that share it, as inlined ones would, for a loop.
    identity = constant(function.start - SKEW) if is_made_up(function.start) else own_sp
    code = CFA_EXPRESSION + choice({}, identity, own_sp)
    # A caller's pc, sp and fp as lldb finds them without unwind info.
    by_frame_pointer = (
        (cpu.dwarf_pc, register(cpu.dwarf_fp, cpu.return_address_offset) + DEREFERENCE),
        (cpu.dwarf_sp, register(cpu.dwarf_fp, cpu.sender_sp_offset)),
        (cpu.dwarf_fp, register(cpu.dwarf_fp, cpu.link_offset) + DEREFERENCE),
    )
    for part, (column, otherwise) in enumerate(by_frame_pointer):
        values = {sp: caller[part] for sp, caller in function.callers.items()}
        code += CFA_VALUE_EXPRESSION + bytes([column]) + choice(values, otherwise, own_sp)
    return code


def unwind_info(functions: Iterable[Function], cpu: Architecture) -> bytes:
    def entry(body: bytes) -> bytes:
        body += bytes(-(len(body) + 4) % 8)
        return struct.pack("<I", len(body)) + body

    # The common entry: version 1, no augmentation, factors 1 and -8.
    table = bytearray(entry(struct.pack("<IBBBBB", 0, 1, 0, 1, 0x78, cpu.dwarf_pc)))
    for each in functions:
        table += entry(
            struct.pack("<IQQ", len(table) + 4, each.start, each.size) + rules(each, cpu)
        )
    return bytes(table) + bytes(4)


def label(frame: MixedFrame) -> str:
    return harmless(str(frame))


def runs_of(trace: Backtrace) -> Iterable[tuple[list[MixedFrame], Place | None]]:
    """Each stretch of generated code, with the native frame that called it."""
    parts = [list(run) for _, run in groupby(trace.frames, lambda f: f.kind in ("java", "stub"))]
    for run, after in zip(parts, [*parts[1:], []]):
        if run[0].kind in ("java", "stub"):
            yield run, Place(after[0].pc, after[0].sp, after[0].fp) if after else None


def plan(traces: Iterable[Backtrace]) -> list[Function]:
    by_pc: dict[int, list[tuple[list[MixedFrame], Place | None]]] = defaultdict(list)
    for trace in traces:
        for run, caller in runs_of(trace):
            by_pc[run[0].pc].append((run, caller))
    made_up: list[Function] = []
    real = []
    for pc, runs in sorted(by_pc.items()):
        names = {label(run[0]) for run, _ in runs}
        is_own = len(names) == 1
        callers: dict[int | None, Place] = {}
        for run, caller in runs:
            for frame in reversed(run[is_own:]):
                start = MADE_UP_PCS + SPACING * len(made_up) + SKEW
                above: dict[int | None, Place] = {None: caller} if caller else {}
                made_up.append(Function(start, SPACING, label(frame), above, {None: frame}))
                caller = Place(start + 1, frame.sp, frame.fp)
            if caller:
                callers[run[0].sp] = caller
        # lldb looks a return address up by the byte before it.
        own: dict[int | None, MixedFrame] = {run[0].sp: run[0] for run, _ in runs if is_own}
        real.append(Function(pc - 1, 2, names.pop() if is_own else "<Java>", callers, own))
    return real + made_up


def frame_image(functions: Sequence[Function], code: Sequence[range], cpu: Architecture) -> bytes:
    start, end = min(each.start for each in code), max(each.stop for each in code)
    made_up_size = SPACING * (len(functions) + 1)
    sections: list[Section] = [
        (".text", NOBITS, CODE_IN_MEMORY, start, end - start),
        (".text.java", NOBITS, CODE_IN_MEMORY, MADE_UP_PCS, made_up_size),
        (".eh_frame", PROGBITS, ALLOCATED, MADE_UP_PCS + made_up_size, unwind_info(functions, cpu)),
    ]
    return elf_file(sections, (function[:3] for function in functions), cpu)


def code_image(parts: Sequence[NamedCode], cpu: Architecture) -> bytes:
    """A file that only names generated code. The parts are in order."""
    start, end = parts[0].start, parts[-1].start + parts[-1].size
    symbols = ((part.start, part.size, harmless(part.name)) for part in parts)
    return elf_file([(".text", NOBITS, CODE_IN_MEMORY, start, end - start)], symbols, cpu)


def elf_file(
    given: Sequence[Section], functions: Iterable[tuple[int, int, str]], cpu: Architecture
) -> bytes:
    names, symbols = bytearray(1), bytearray(SYMBOL.size)
    for start, size, name in functions:
        section = 2 if is_made_up(start) else 1
        symbols += SYMBOL.pack(len(names), GLOBAL_FUNCTION, 0, section, start, size)
        names += name.encode(errors="backslashreplace") + b"\0"
    sections = [*given, (".symtab", SYMTAB, 0, 0, bytes(symbols)), (".strtab", STRTAB, 0, 0, names)]
    name_offsets = []
    for name, *_ in sections:
        name_offsets.append(len(names))
        names += name.encode() + b"\0"
    body, headers = b"", bytes(SECTION.size)
    for name_at, (_, kind, flags, address, content) in zip(name_offsets, sections):
        data = content if isinstance(content, (bytes, bytearray)) else b""
        size = content if isinstance(content, int) else len(data)
        link, first_global, row = (len(sections), 1, SYMBOL.size) if kind == SYMTAB else (0, 0, 0)
        at = HEADER.size + len(body)
        headers += SECTION.pack(name_at, kind, flags, address, at, size, link, first_global, 8, row)
        body += data + bytes(-len(data) % 8)
    shared_object = 3
    head = HEADER.pack(
        *(b"\x7fELF\2\1\1", shared_object, cpu.elf_machine, 1, 0, 0, HEADER.size + len(body), 0),
        *(HEADER.size, 0, 0, SECTION.size, len(sections) + 1, len(sections)),
    )
    return head + body + headers
