"""From words to a command and its options; help; completion."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._typing import Any
from hsprobe.commands import Argument, Command, Namespace, commands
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


class Grammar:
    """The command line of one front end, which may have options of its own."""

    def __init__(self, prog: str, own: Sequence[Argument] = (), usage: str = "") -> None:
        self.prog = prog
        self._common = (*own, *COMMON)
        self._usage = usage or f"usage: {prog} COMMAND [OPTIONS]"

    def parse(self, words: Sequence[str]) -> tuple[Command[Any], Namespace]:
        options, rest = self._take_common(words)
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
        rest = rest[len(command.name.split()) :]
        if not rest and all(each.is_plain_option for each in command.arguments):
            return command, Namespace(**{**_defaults(command.arguments), **vars(options)})
        from hsprobe.commands.own_arguments import Parser

        parser = Parser(f"{self.prog} {command.name}", command.arguments)
        return command, parser.parse_args(rest, options)

    def _take_common(self, words: Sequence[str]) -> tuple[Namespace, list[str]]:
        """The options that every command has, and the other words. These are plain options, and
        argparse would take as long to load as `info` takes to answer."""
        by_name = {name: each for each in self._common for name in each.names}
        values, rest, remaining = _defaults(self._common), [], iter(words)
        for word in remaining:
            name, equals, text = word.partition("=")
            option = by_name.get(name)
            if option is None:
                rest += [word, *remaining] if word == "--" else [word]
                continue
            try:
                value = _value(option, text if equals else None, remaining)
            except InputError as error:
                names = "/".join(option.names)
                raise InputError(f"argument {names}: {error}. See `{self.prog} --help`") from None
            values[option.dest] = (
                [*(values[option.dest] or ()), value] if option.action == "append" else value
            )
        return Namespace(**values), rest

    def address_options(self, command: Command[Any]) -> list[str]:
        return [each.dest for each in command.arguments if each.settings.get("metavar") == "ADDR"]

    def help(self, command: Command[Any]) -> str:
        from hsprobe.commands.own_arguments import Parser

        arguments = (*command.arguments, *self._common)
        return Parser(f"{self.prog} {command.name}", arguments, command.summary).format_help()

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
            _, rest = self._take_common(before)
        except InputError:
            return []
        rest = rest[rest[:1] == ["help"] :]
        group = commands(rest[0] if rest else None)
        command = _match(group, rest)
        arguments = (*(command.arguments if command else ()), *self._common)
        pending = [each for each in arguments if before and before[-1] in each.names]
        if pending and pending[0].action != "store_true":
            choices = set(pending[0].settings.get("choices", ()))
        elif partial.startswith("-"):
            choices = {name for each in arguments for name in each.names if name.startswith("--")}
        else:
            names = (each.name.split() for each in group)
            choices = {name[len(rest)] for name in names if name[:-1] == rest or not rest}
        return sorted(choice for choice in choices if choice.startswith(partial))


def _defaults(options: Sequence[Argument]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for each in options:
        value = each.settings.get("default", False if each.action == "store_true" else None)
        values.setdefault(each.dest, _converted(each, value) if isinstance(value, str) else value)
    return values


def _value(option: Argument, attached: str | None, following: Iterator[str]) -> object:
    """`attached` came after an equals sign."""
    if option.action == "store_true":
        if attached is not None:
            raise InputError(f"ignored explicit argument {attached!r}")
        return True
    text = next(following, "--") if attached is None else attached
    is_option = text[:1] == "-" and text[1:2] not in "0123456789." and " " not in text
    if attached is None and is_option:
        raise InputError("expected one argument")
    return _converted(option, text)


def _converted(option: Argument, text: str) -> object:
    convert = option.settings.get("type", str)
    try:
        return convert(text)
    except (TypeError, ValueError):
        raise InputError(f"invalid {convert.__name__} value: {text!r}") from None
    except Exception as error:
        from argparse import ArgumentTypeError

        if not isinstance(error, ArgumentTypeError):
            raise
        raise InputError(str(error)) from None


def _match(group: Sequence[Command[Any]], words: Sequence[str]) -> Command[Any] | None:
    fitting = [each for each in group if each.name in (" ".join(words[:1]), " ".join(words[:2]))]
    return fitting[-1] if fitting else None
