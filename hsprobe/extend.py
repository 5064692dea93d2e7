"""What a script needs to add a command or a `check` rule to all three front ends."""

from __future__ import annotations

import warnings
from argparse import Namespace
from collections.abc import Iterator, Mapping

from hsprobe._dataclasses import dataclass
from hsprobe._typing import Callable
from hsprobe.checks import Evidence, error, error_unless, rule, unless, warning
from hsprobe.commands import MODULES, Argument, Call, Command, register
from hsprobe.commands.printer import Printer
from hsprobe.errors import InputError, PartialResultWarning
from hsprobe.records import Problem, Result, to_json
from hsprobe.scripts import blaming_scripts
from hsprobe.vm import Vm

__all__ = ["Argument", "Evidence", "command", "error", "error_unless", "rule", "unless", "warning"]

Function = Callable[[Vm, Namespace], object]


@dataclass(frozen=True)
class Answer(Result):
    result: object


def _run(function: Function, call: Call) -> Answer:
    with warnings.catch_warnings(record=True) as caught, blaming_scripts():
        warnings.simplefilter("always", PartialResultWarning)
        value = function(call.vm, Namespace(**vars(call.options)))
        value = list(value) if isinstance(value, Iterator) else value
    try:
        value = to_json(value)
    except TypeError as fault:
        raise InputError(f"cannot show the command's result: {fault}") from None
    partial = (each for each in caught if each.category is PartialResultWarning)
    return Answer(tuple({Problem("some input", str(each.message)): 0 for each in partial}), value)


def _render(answer: Answer, call: Call, out: Printer) -> None:
    if isinstance(answer.result, Mapping):
        out.pairs(answer.result.items())
    elif answer.result is not None:
        for row in answer.result if isinstance(answer.result, list) else [answer.result]:
            out.line(row)


def command(name: str, *arguments: Argument) -> Callable[[Function], Function]:
    """Register `function(vm, options)` under a name of one or two words.

    It returns a number, a string, a record, or a list or dict of those; or it yields lines.
    Its docstring is its help.
    """
    if len(name.split()) not in (1, 2) or name.split()[0] in MODULES:
        raise InputError(f"`{name}` must be one or two words, and not begin as our commands do")

    def add(function: Function) -> Function:
        summary = (function.__doc__ or "").strip().partition("\n")[0]
        register(Command(name, summary, lambda call: _run(function, call), _render, arguments))
        return function

    return add
