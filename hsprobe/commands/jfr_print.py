"""An event as `jfr print` lays it out. Times are in UTC."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal

from hsprobe._typing import Any
from hsprobe.commands.printer import Printer, Styled
from hsprobe.jfr.events import LARGEST, Event, Field, Struct
from hsprobe.jfr.times import duration_text, to_datetime

PRIMITIVES = dict(
    zip("ZBCSIJFD", ("boolean", "byte", "char", "short", "int", "long", "float", "double"))
)
LAST_FIELDS = ("eventThread", "stackTrace")
PLAIN = Field("", {})
DEEPEST = 32


def java_types(descriptors: str) -> list[str]:
    found = re.findall(r"(\[*)(?:L([^;]*);|(.))", descriptors)
    return [
        (name.replace("/", ".") or PRIMITIVES.get(letter, "?")) + "[]" * len(brackets)
        for brackets, name, letter in found
    ]


def class_name(value: Struct | None) -> str:
    return str(value.get("name")).replace("/", ".") if value else "null"


def class_text(value: Struct) -> str:
    name, loader = class_name(value), value.get("classLoader")
    loader_name = loader and (loader.get("name") or class_name(loader.get("type")))
    shown = java_types(name)[0] if name.startswith("[") else name
    return f"{shown} (classLoader = {loader_name or 'null'})"


def loader_text(value: Struct) -> str:
    return f"{class_name(value['type'])} (id = {value['id']})" if value.get("type") else "null"


def method_text(value: Struct) -> str:
    parameters = java_types(str(value.get("descriptor"))[1:].rpartition(")")[0])
    names = ", ".join(name.rpartition(".")[2] for name in parameters)
    return f"{class_name(value.get('type'))}.{value.get('name')}({names})"


def frame_text(value: Struct) -> str:
    method, line = value.get("method"), value.get("lineNumber")
    where = f" line: {line}" if line is not None and line >= 0 else ""
    return (method_text(method) if method else "N/A") + where


def thread_text(value: Struct) -> str:
    if value.get("javaThreadId"):
        virtual = ", virtual" if value.get("virtual") else ""
        return f'"{value.get("javaName")}" (javaThreadId = {value["javaThreadId"]}{virtual})'
    return f'"{value.get("osName")}" (osThreadId = {value.get("osThreadId")})'


ONE_LINERS = {
    "java.lang.Class": class_text,
    "java.lang.Thread": thread_text,
    "jdk.types.ClassLoader": loader_text,
    "jdk.types.Method": method_text,
    "jdk.types.StackFrame": frame_text,
}


def fixed(value: float, places: int) -> str:
    """Java rounds a half up."""
    return str(Decimal(repr(value)).quantize(Decimal(10) ** -places, ROUND_HALF_UP))


def amount_text(amount: int, bits: bool, rate: bool) -> str:
    if abs(amount) < 1024:
        unit = ("bps" if bits else "byte/s") if rate else ("bit" if bits else "byte")
        return f"{amount} {unit}{'s' * (not rate and abs(amount) != 1)}"
    power = min((abs(amount).bit_length() - 1) // 10, 6)
    unit = ("bps" if bits else "B/s") if rate else ("bit" if bits else "B")
    return f"{fixed(amount / 1024**power, 1)} {'kMGTPE'[power - 1]}{unit}"


def real_text(value: float, single: bool) -> str:
    """As Java's toString: the fewest digits that give the value back."""
    if math.isinf(value):
        return "Infinity"
    digits = repr(value)
    if single:
        tries = (f"{value:.{places}e}" for places in range(9))
        digits = next(
            (
                t
                for t in tries
                if abs(float(t)) < 3.4e38 and struct.pack("f", float(t)) == struct.pack("f", value)
            ),
            digits,
        )
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(float(digits))
    mantissa, _, exponent = f"{Decimal(digits).normalize():e}".partition("e")
    return f"{mantissa}{'.0' * ('.' not in mantissa)}E{int(exponent)}"


def number_text(value: float, field: Field) -> str:
    units = field.annotations
    if math.isnan(value) or value == -math.inf:
        return "N/A"
    if "jdk.jfr.Timestamp" in units and isinstance(value, int):
        moment = to_datetime(value)
        return f"{moment:%H:%M:%S}.{moment.microsecond // 1000:03} ({moment:%Y-%m-%d})"
    if "jdk.jfr.Timespan" in units and isinstance(value, int):
        return "Forever" if value == LARGEST else duration_text(value)
    if "jdk.jfr.Percentage" in units and abs(value) < 1e20:
        return f"{fixed(value * 100, 2)}%"
    if "jdk.jfr.DataAmount" in units and math.isfinite(value) and abs(value) < 1 << 64:
        bits = units["jdk.jfr.DataAmount"] == "BITS"
        return amount_text(int(value), bits, "jdk.jfr.Frequency" in units)
    if "jdk.jfr.MemoryAddress" in units and isinstance(value, int):
        return f"0x{value % (1 << 64):08X}"
    text = real_text(value, field.type == "float") if isinstance(value, float) else str(value)
    return text + " Hz" * ("jdk.jfr.Frequency" in units)


def scalar_text(value: Any, field: Field) -> str:
    if value is None:
        return "N/A"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return value if field.type == "char" else f'"{value}"'
    return number_text(value, field)


class EventText:
    def __init__(self, out: Printer, stack_depth: int) -> None:
        self._out = out
        self._stack_depth = stack_depth

    def write(self, event: Event) -> None:
        fields = event.fields
        self._out.line(Styled(event.type, "bold"), " {")
        for name, value in fields.items():
            if name not in LAST_FIELDS and (name, value) != ("duration", 0):
                self._value(1, f"{name} = ", value, fields.schema[name])
        if fields.get("eventThread"):
            self._value(1, "eventThread = ", fields["eventThread"], PLAIN)
        if isinstance(fields.get("stackTrace"), Struct):
            self._stack_trace(fields["stackTrace"])
        self._out.line("}")
        self._out.line()

    def _stack_trace(self, trace: Struct) -> None:
        frames = trace.get("frames") or ()
        visible = [f for f in frames if not (f.get("method") or {}).get("hidden")]
        self._out.line("  stackTrace = [")
        for frame in visible[: self._stack_depth]:
            self._out.line("    ", frame_text(frame))
        if trace.get("truncated") or len(visible) > self._stack_depth:
            self._out.line("    ...")
        self._out.line("  ]")

    def _value(self, depth: int, label: str, value: Any, field: Field, comma: str = "") -> None:
        indent = "  " * depth
        if isinstance(value, Struct) and value.type_name in ONE_LINERS:
            self._out.line(indent, label, ONE_LINERS[value.type_name](value), comma)
        elif isinstance(value, (Struct, tuple)) and depth > DEEPEST:
            self._out.line(indent, label, "...")
        elif isinstance(value, Struct):
            self._out.line(indent, label, "{")
            for name, inner in value.schema.items():
                self._value(depth + 1, f"{name} = ", value[name], inner)
            self._out.line(indent, "}", comma)
        elif isinstance(value, tuple):
            self._array(depth, label, value, field)
        else:
            self._out.line(indent, label, scalar_text(value, field), comma)

    def _array(self, depth: int, label: str, items: Sequence[Any], field: Field) -> None:
        self._out.line("  " * depth, label, "[")
        for index, item in enumerate(items, 1):
            self._value(depth + 1, "", item, field, "," * (index < len(items)))
        self._out.line("  " * depth, "]")
