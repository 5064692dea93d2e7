"""Descriptors and generic signatures (JVMS 4.3, 4.7.9.1), written as Java declarations."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress

from hsprobe._typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hsprobe.classes.records import ClassDetail, DeclaredMethod

STATIC, VARARGS, INTERFACE, ABSTRACT, PRIVATE = 0x8, 0x80, 0x200, 0x400, 0x2
_ACCESS = {"public": 0x1, "private": PRIVATE, "protected": 0x4, "static": STATIC, "final": 0x10}
FIELD_MODIFIERS = {**_ACCESS, "volatile": 0x40, "transient": 0x80}
METHOD_MODIFIERS = {
    **_ACCESS,
    "synchronized": 0x20,
    "native": 0x100,
    "abstract": ABSTRACT,
    "strictfp": 0x800,
}
_CLASS_MODIFIERS = {"public": 0x1, "final": 0x10, "abstract": ABSTRACT}
_PRIMITIVES = dict(
    zip("ZBCSIJFDV", ["boolean", "byte", "char", "short", "int", "long", "float", "double", "void"])
)
_NAME = re.compile(r"[^.;<>:]+")
_OBJECT = "java.lang.Object"
# The VM does not check a generic signature, and obfuscators write nonsense there.
_MALFORMED = (ValueError, RecursionError)


def modifiers(access_flags: int, names: Mapping[str, int]) -> tuple[str, ...]:
    return tuple(name for name, bit in names.items() if access_flags & bit)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0

    def take(self, letter: str) -> bool:
        found = self.text.startswith(letter, self.at)
        self.at += found
        return found

    def expect(self, letter: str) -> None:
        if not self.take(letter):
            raise ValueError(self.text)

    def name(self) -> str:
        match = _NAME.match(self.text, self.at)
        if not match:
            raise ValueError(self.text)
        self.at = match.end()
        return match[0].replace("/", ".")

    def types_until(self, end: str) -> list[str]:
        found = []
        while not (self.take(end) if end else self.at == len(self.text)):
            found.append(self.type())
        return found

    def type(self) -> str:
        letter = self.text[self.at : self.at + 1]
        self.at += 1
        if letter in _PRIMITIVES:
            return _PRIMITIVES[letter]
        if letter == "[":
            return f"{self.type()}[]"
        if letter == "*":
            return "?"
        if letter in ("+", "-"):
            return f"? {'extends' if letter == '+' else 'super'} {self.type()}"
        if letter not in ("L", "T"):
            raise ValueError(self.text)
        parts: list[str] = []
        while not parts or self.take("."):
            name = self.name()
            parts.append(f"{name}<{', '.join(self.types_until('>'))}>" if self.take("<") else name)
        self.expect(";")
        return ".".join(parts)

    def type_parameters(self) -> str:
        if not self.take("<"):
            return ""
        parameters = []
        while not self.take(">"):
            name, bounds = self.name(), []
            while self.take(":"):
                if not self.text.startswith(":", self.at):
                    bounds.append(self.type())
            shown = " & ".join(bound for bound in bounds if bound != _OBJECT)
            parameters.append(f"{name} extends {shown}" if shown else name)
        return f"<{', '.join(parameters)}>"

    def method(self) -> tuple[str, list[str], str, list[str]]:
        variables = self.type_parameters()
        self.expect("(")
        parameters, result, thrown = self.types_until(")"), self.type(), []
        while self.take("^"):
            thrown.append(self.type())
        return variables, parameters, result, thrown


def field_type(descriptor: str, generic_signature: str | None) -> str:
    for text in filter(None, (generic_signature, descriptor)):
        with suppress(*_MALFORMED):
            return _Parser(text).type()
    return descriptor


def method_declaration(method: DeclaredMethod, class_name: str, class_flags: int) -> str:
    """As javap writes it, without the semicolon."""
    if method.name == "<clinit>":
        return "static {}"
    words = list(method.modifiers)
    if class_flags & INTERFACE and not method.access_flags & (ABSTRACT | STATIC | PRIVATE):
        words.append("default")
    for text in filter(None, (method.generic_signature, method.descriptor)):
        with suppress(*_MALFORMED):
            variables, parameters, result, thrown = _Parser(text).method()
            if method.access_flags & VARARGS and parameters and parameters[-1].endswith("[]"):
                parameters[-1] = f"{parameters[-1][:-2]}..."
            name = class_name if method.name == "<init>" else f"{result} {method.name}"
            throws = f"throws {', '.join(thrown or method.throws)}" if method.throws else ""
            parts = (*words, variables, f"{name}({', '.join(parameters)})", throws)
            return " ".join(filter(None, parts))
    return " ".join([*words, method.name + method.descriptor])


def class_declaration(of: ClassDetail) -> str:
    is_interface = of.access_flags & INTERFACE
    variables, superclass, interfaces = "", of.superclass or _OBJECT, list(of.interfaces)
    if of.generic_signature:
        with suppress(*_MALFORMED):
            parser = _Parser(of.generic_signature)
            variables, (superclass, *interfaces) = parser.type_parameters(), parser.types_until("")
    flags = of.access_flags & ~ABSTRACT if is_interface else of.access_flags
    words = [*modifiers(flags, _CLASS_MODIFIERS), "interface" if is_interface else "class"]
    words.append(of.name + variables)
    if superclass != _OBJECT:
        words += "extends", superclass
    if interfaces:
        words += "extends" if is_interface else "implements", ", ".join(interfaces)
    return " ".join(words)
