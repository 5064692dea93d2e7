"""Follows a name such as `Shop.ds.pool` or `Shop.orders[3]` from a class to an object."""

from __future__ import annotations

import difflib
import re

from hsprobe._typing import TYPE_CHECKING, Any
from hsprobe.errors import InputError
from hsprobe.heap.objects import JavaObject

if TYPE_CHECKING:
    from hsprobe.heap import Heap

_WORD = r"(?!\d)[\w$]+"
NAME = re.compile(rf"{_WORD}(?:\.{_WORD}|\[\d{{1,10}}\]){{0,100}}")
_STEP = re.compile(rf"\.{_WORD}|\[\d+\]")


def _longest_class(heap: Heap, name: str) -> tuple[JavaObject, int]:
    """The mirror, and where its name ends. In `a.B.c` the class may be `a`, `a.B` or `a.B$c`."""
    dotted = name.partition("[")[0]
    ends = [len(dotted), *reversed([found.start() for found in re.finditer(r"\.", dotted)])]
    refusals = {}
    for end in ends:
        try:
            return heap.java_class(name[:end]), end
        except InputError as error:
            refusals[end] = error
    # By custom the first capital begins the class's own name.
    own = re.search(r"(?:^|\.)[A-Z][\w$]*", dotted)
    raise refusals[own.end() if own else len(dotted)]


def _step(holder: JavaObject, reached: str, step: str) -> Any:
    if step[0] == ".":
        try:
            return holder[step[1:]]
        except KeyError:
            names = list(dict.fromkeys(str(slot.name) for slot in holder.view_.slots))
        near = difflib.get_close_matches(step[1:], names)
        hint = f"Try {', '.join(near)}" if near else f"`inspect {reached}` shows those that it has"
        raise InputError(f"{reached} has no field {step[1:]}. {hint}")
    try:
        return holder[int(step[1:-1])]
    except (IndexError, TypeError):
        raise InputError(
            f"{reached}, a {holder.class_name_}, has no element {step}. "
            f"`inspect {reached}` shows what it holds"
        ) from None


def follow(heap: Heap, name: str) -> JavaObject:
    if not NAME.fullmatch(name):
        raise InputError(f"`{name}` is not a name such as Shop.orders or Shop.orders[3].customer")
    value, end = _longest_class(heap, name)
    for step in _STEP.finditer(name, end):
        value = _step(value, name[: step.start()], step[0])
        if not isinstance(value, JavaObject):
            text = "null" if value is None else f"{value!r}, not an object"
            raise InputError(f"{name[: step.end()]} is {text}")
    return value
