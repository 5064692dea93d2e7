"""A method's bytecodes, in the words of `javap -c`."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress

from hsprobe._dataclasses import dataclass, replace
from hsprobe._typing import TYPE_CHECKING, NamedTuple
from hsprobe.classes.records import DeclaredMethod
from hsprobe.classes.signatures import method_declaration
from hsprobe.records import Address, Result

if TYPE_CHECKING:
    from hsprobe.stacks.backtraces import Backtrace


def _mnemonics() -> list[str]:
    """In the order of their opcodes (JVMS 7). `[ab]x` stands for `ax bx`."""
    runs = """nop aconst_null iconst_m1 iconst_[012345] lconst_[01] fconst_[012] dconst_[01] bipush
        sipush ldc ldc_w ldc2_w [ilfda]load [ilfda]load_[0123] [ilfdabcs]aload [ilfda]store
        [ilfda]store_[0123] [ilfdabcs]astore pop pop2 dup dup_x[12] dup2 dup2_x[12] swap [ilfd]add
        [ilfd]sub [ilfd]mul [ilfd]div [ilfd]rem [ilfd]neg [il]shl [il]shr [il]ushr [il]and [il]or
        [il]xor iinc i2[lfd] l2[ifd] f2[ild] d2[ilf] i2[bcs] lcmp [fd]cmp[lg] ifeq ifne iflt ifge
        ifgt ifle if_icmpeq if_icmpne if_icmplt if_icmpge if_icmpgt if_icmple if_acmpeq if_acmpne
        goto jsr ret tableswitch lookupswitch [ilfda]return return getstatic putstatic getfield
        putfield invokevirtual invokespecial invokestatic invokeinterface invokedynamic new newarray
        anewarray arraylength athrow checkcast instanceof monitorenter monitorexit wide
        multianewarray ifnull ifnonnull goto_w jsr_w"""

    def spell(run: str) -> list[str]:
        before, bracket, rest = run.partition("[")
        letters, _, after = rest.partition("]")
        if not bracket:
            return [run]
        return [before + letter + ending for letter in letters for ending in spell(after)]

    return [name for run in runs.split() for name in spell(run)]


MNEMONICS = _mnemonics()
INTEGER, FLOAT, LONG, DOUBLE, CLASS, STRING = range(3, 9)
METHOD_HANDLE, METHOD_TYPE, DYNAMIC, INVOKE_DYNAMIC = range(15, 19)
KINDS = {
    **dict(enumerate(["int", "float", "long", "double", "class", "String"], INTEGER)),
    **dict(enumerate(["Field", "Method", "InterfaceMethod"], STRING + 1)),
    **dict(enumerate(["MethodHandle", "MethodType", "Dynamic", "InvokeDynamic"], METHOD_HANDLE)),
}
HANDLE_KINDS = dict(
    enumerate(
        "getField getStatic putField putStatic invokeVirtual invokeStatic invokeSpecial "
        "newInvokeSpecial invokeInterface".split(),
        1,
    )
)
ARRAY_TYPES = dict(
    enumerate(["boolean", "char", "float", "double", "byte", "short", "int", "long"], 4)
)
_ESCAPES = {
    **{code: f"\\u{code:04x}" for code in (*range(0x20), *range(0x7F, 0xA0))},
    **{ord(letter): f"\\{name}" for letter, name in zip("\t\n\r\b\f\"'\\", "tnrbf\"'\\")},
}


class Constant(NamedTuple):
    tag: int
    bits: int
    owner: str | None
    name: str | None
    descriptor: str | None


@dataclass(frozen=True)
class Case:
    key: int
    target: int


class Decoded(NamedTuple):
    bci: int
    line: int
    code: int
    is_wide: bool
    operands: tuple[int, ...]
    cases: tuple[Case, ...]
    constant: Constant | None


@dataclass(frozen=True)
class Instruction:
    bci: int
    line: int | None  # in the source
    mnemonic: str
    operands: tuple[int, ...]  # a jump's is its target, and a switch's its default
    constant: str | None  # the entry of the pool that its first operand is the index of
    cases: tuple[Case, ...]


@dataclass(frozen=True)
class Handler:
    start: int
    end: int
    handler: int
    type: str | None  # None for any


@dataclass(frozen=True)
class MethodCode:
    class_name: str
    loader: Address | None
    method: DeclaredMethod
    declaration: str
    is_retired: bool  # its class has been redefined since
    instructions: tuple[Instruction, ...]
    handlers: tuple[Handler, ...]


@dataclass(frozen=True)
class Bytecodes(Result):
    methods: tuple[MethodCode, ...]  # several if the name is overloaded
    marked_bci: int | None = None  # of the frame, or of the pc that was asked for
    is_mark_approximate: bool = False  # it is that of the next pc that the JIT recorded
    thread: Backtrace | None = None  # if the method is that of one of its frames
    frame: int | None = None

    def __iter__(self) -> Iterator[MethodCode]:
        return iter(self.methods)


def java_number(form: str, bits: int) -> str:
    """As Float.toString for the form "<f", and Double.toString for "<d"."""
    packed = bits.to_bytes(struct.calcsize(form), "little")
    (value,) = struct.unpack(form, packed)
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "-" * (value < 0) + "Infinity"
    for decimals in range(1, 17):
        text = f"{value:.{decimals}e}"
        with suppress(OverflowError):
            if struct.pack(form, float(text)) == packed:
                break
    if not value or 1e-3 <= abs(float(text)) < 1e7:
        return repr(float(text))
    digits, _, exponent = text.partition("e")
    return f"{float(digits):.1f}E{int(exponent)}" if decimals == 1 else f"{digits}E{int(exponent)}"


def _name(text: str | None) -> str:
    """In quotes, unless it is Java identifiers with slashes between them."""
    text = text or ""
    if all(part.replace("$", "_").isidentifier() for part in text.split("/")):
        return text
    return '"' + re.sub('[\\\\"\n\t]', lambda match: match[0].translate(_ESCAPES), text) + '"'


def _value(constant: Constant, own_class: str) -> str:
    tag, bits = constant.tag, constant.bits
    if tag in (INTEGER, LONG):
        sign = 1 << (31 if tag == INTEGER else 63)
        return f"{(bits ^ sign) - sign}" + "l" * (tag == LONG)
    if tag in (FLOAT, DOUBLE):
        letter = "f" if tag == FLOAT else "d"
        return java_number(f"<{letter}", bits) + letter
    if tag == CLASS:
        return _name(constant.name)
    if tag in (STRING, METHOD_TYPE):
        return " " * (tag == METHOD_TYPE) + (constant.name or "").translate(_ESCAPES)
    member = f"{_name(constant.name)}:{(constant.descriptor or '').translate(_ESCAPES)}"
    if tag in (DYNAMIC, INVOKE_DYNAMIC):
        return f"#{bits}:{member}"
    if tag == METHOD_HANDLE:
        return f"REF_{HANDLE_KINDS.get(bits, bits)} {_name(constant.owner)}.{member}"
    return member if constant.owner == own_class else f"{_name(constant.owner)}.{member}"


def _instructions(decoded: Sequence[Decoded], own_class: str) -> Iterator[Instruction]:
    line = None
    for each in decoded:
        line = line if each.line < 0 else each.line
        entry = each.constant
        text = f"{KINDS[entry.tag]} {_value(entry, own_class)}" if entry else None
        mnemonic = MNEMONICS[each.code] + "_w" * each.is_wide
        yield Instruction(each.bci, line, mnemonic, each.operands, text, each.cases)


def code_from_parts(
    class_name: str,
    internal_name: str,
    class_flags: int,
    loader: Address | None,
    method: DeclaredMethod,
    is_retired: bool,
    instructions: Sequence[Decoded],
    handlers: Sequence[Handler],
) -> MethodCode:
    return MethodCode(
        class_name,
        loader,
        method,
        method_declaration(method, class_name, class_flags),
        is_retired,
        tuple(_instructions(instructions, internal_name)),
        tuple(replace(each, type=each.type and _name(each.type)) for each in handlers),
    )
