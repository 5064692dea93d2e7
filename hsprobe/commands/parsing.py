"""From words to a command and its options; help; completion."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from hsprobe._typing import Any, NoReturn
from hsprobe.commands import Argument, Command, commands
from hsprobe.errors import InputError

# These go before or after the command's name.
COMMON = (
    Argument("--json", action="store_true", help="print one JSON object"),
    Argument("--jdk", metavar="DIR", help="a copy of the JDK that ran, if it has moved"),
    Argument("--sysroot", metavar="DIR", help="a copy of the process's file system"),
    Argument("--layout", metavar="FILE", help="use this layout profile"),
    Argument(
        "--debug-dir",
        metavar="DIR",
        action="append",
        default=[],
        help="look here too for libjvm's debug file",
    ),
    Argument("-h", "--help", action="store_true", help="show this help"),
)


class HelpWanted(Exception):
    """Carries the text."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, arguments: Sequence[Argument], summary: str = "") -> None:
        super().__init__(prog, description=summary, add_help=False, allow_abbrev=False)
        self.actions = [self.add_argument(*each.names, **each.settings) for each in arguments]

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`")


class Grammar:
    """The command line of one front end, which may have options of its own."""

    def __init__(self, prog: str, own: Sequence[Argument] = (), usage: str = "") -> None:
        self.prog = prog
        self._common = (*own, *COMMON)
        self._usage = usage or f"usage: {prog} COMMAND [OPTIONS]"

    def parse(self, words: Sequence[str]) -> tuple[Command[Any], argparse.Namespace]:
        options, rest = _Parser(self.prog, self._common).parse_known_args(words)
        if rest[:1] == ["help"] or not rest:
            options.help, rest = True, rest[1:]
        group = commands(rest[0] if rest else None)
        command = _match(group, rest)
        if options.help and group:
            raise HelpWanted(self.help(command) if command else self.overview(group))
        if not group:
            raise InputError(f"`{rest[0]}` is not a command. See `{self.prog} --help`")
        if not command:
            choices = ", ".join(each.name.split()[-1] for each in group)
            raise InputError(f"`{rest[0]}` must be followed by one of: {choices}")
        parser = _Parser(f"{self.prog} {command.name}", command.arguments)
        return command, parser.parse_args(rest[len(command.name.split()) :], options)

    def address_options(self, command: Command[Any]) -> list[str]:
        actions = _Parser(self.prog, command.arguments).actions
        return [action.dest for action in actions if action.metavar == "ADDR"]

    def help(self, command: Command[Any]) -> str:
        arguments = (*command.arguments, *self._common)
        return _Parser(f"{self.prog} {command.name}", arguments, command.summary).format_help()

    def overview(self, listed: Sequence[Command[Any]]) -> str:
        options = [
            (f"{each.names[-1]} {each.settings.get('metavar', '')}", each.settings["help"])
            for each in self._common
        ]
        lines = [self._usage, "", "commands:"]
        lines += [f"  {command.name:<18}{command.summary}" for command in listed]
        lines += ["", "options:", *(f"  {name:<18}{text}" for name, text in options)]
        return "\n".join([*lines, "", f"`{self.prog} COMMAND --help` tells more.", ""])

    def complete(self, before: Sequence[str], partial: str) -> list[str]:
        """The words that could stand where `partial` does."""
        try:
            _, rest = _Parser(self.prog, self._common).parse_known_args(before)
        except InputError:
            return []
        rest = rest[rest[:1] == ["help"] :]
        group = commands(rest[0] if rest else None)
        command = _match(group, rest)
        arguments = (*(command.arguments if command else ()), *self._common)
        pending = [each for each in arguments if before and before[-1] in each.names]
        if pending and pending[0].settings.get("action") != "store_true":
            choices = set(pending[0].settings.get("choices", ()))
        elif partial.startswith("-"):
            choices = {name for each in arguments for name in each.names if name.startswith("--")}
        else:
            names = (each.name.split() for each in group)
            choices = {name[len(rest)] for name in names if name[:-1] == rest or not rest}
        return sorted(choice for choice in choices if choice.startswith(partial))


def _match(group: Sequence[Command[Any]], words: Sequence[str]) -> Command[Any] | None:
    fitting = [each for each in group if each.name in (" ".join(words[:1]), " ".join(words[:2]))]
    return fitting[-1] if fitting else None
