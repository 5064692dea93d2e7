"""The command table. A command is defined once, here, and every front end is built from it."""

from __future__ import annotations

from functools import cached_property

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING, Any, Callable, Generic, TypeVar
from hsprobe.errors import InputError
from hsprobe.records import Result
from hsprobe.scripts import load_scripts

if TYPE_CHECKING:
    from argparse import Namespace as Namespace

    from hsprobe.commands.printer import Printer
    from hsprobe.vm import Vm
else:
    from types import SimpleNamespace as Namespace

R = TypeVar("R", bound=Result)

# The modules that define the commands beginning with each word. Only those in use are imported.
MODULES = {
    "barriers": "barriers",
    "break": "breakpoints",
    "bt": "stacks",
    "catch": "breakpoints",
    "check": "check",
    "class": "classes",
    "code": "jit replay",
    "counters": "counters",
    "disassemble": "disassemble",
    "events": "events",
    "examine": "registers",
    "exceptions": "exceptions",
    "flags": "runtime",
    "heap": "heap retained paths sql waste loaders heap_diff exceptions",
    "info": "runtime",
    "inspect": "objects",
    "jfr": "jfr",
    "layout": "layout vm_values",
    "libraries": "crashes",
    "malloc": "malloc malloc_owners",
    "memory": "memory",
    "nmt": "nmt",
    "pack": "crashes",
    "profile": "jit",
    "props": "runtime",
    "refs": "refs",
    "registers": "registers",
    "report": "report",
    "safepoint": "safepoint",
    "search": "search",
    "signature": "crashes",
    "snapshot": "snapshot",
    "threads": "stacks",
    "waits": "waits",
    "whatis": "objects",
}


class Argument:
    """As for argparse's add_argument. With `metavar="ADDR"` the value arrives as an int, and in a
    debugger it may be any expression."""

    def __init__(self, *names: str, **settings: Any) -> None:
        self.names = names
        self.settings = settings
        self.action = settings.get("action", "store")

    @property
    def dest(self) -> str:
        """The name that its value has among the options."""
        name = next((each for each in self.names if each.startswith("--")), self.names[0])
        derived = name.lstrip("-").replace("-", "_") if name.startswith("-") else name
        return str(self.settings.get("dest", derived))

    @property
    def is_plain_option(self) -> bool:
        """It may be left out, and then simply has its default."""
        return (
            self.names[0].startswith("-")
            and self.action in ("store", "store_true", "append")
            and not self.settings.get("required")
            and self.settings.get("default") != "==SUPPRESS=="  # argparse.SUPPRESS
        )


def positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 1 << 63:
        from argparse import ArgumentTypeError

        raise ArgumentTypeError(f"`{text}` is not a positive number")
    return int(text)


def parse_address(text: str) -> int:
    try:
        return int(text, 0)
    except ValueError:
        raise InputError(f"`{text}` is not an address. Write it as 0x…") from None


FORCE = Argument("--force", action="store_true", help="replace the file if it exists")


@dataclass
class Call:
    """One use of a command."""

    options: Namespace
    open_vm: Callable[[], Vm]
    evaluate: Callable[[str], int] = parse_address  # as the front end reads an ADDR

    @cached_property
    def vm(self) -> Vm:
        return self.open_vm()


@dataclass(frozen=True)
class Command(Generic[R]):
    name: str  # one word or two
    summary: str
    run: Callable[[Call], R]
    render: Callable[[R, Call, Printer], None]
    arguments: tuple[Argument, ...] = ()
    found_error: Callable[[R], bool] | None = None  # exit code 1


_commands: dict[str, Command[Any]] = {}


def register(command: Command[Any]) -> None:
    _commands[command.name] = command


def commands(first_word: str | None = None) -> list[Command[Any]]:
    """Those that begin with the word, or all, by name."""
    for word, modules in MODULES.items():
        for module in modules.split() if first_word in (None, word) else ():
            __import__(f"{__name__}.{module}")
    load_scripts()
    names = [name for name in sorted(_commands) if first_word in (None, name.split()[0])]
    return [_commands[name] for name in names]
