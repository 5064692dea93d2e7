"""Writes docs/commands.md and the man page from the command table. Run by `make docs`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hsprobe.cli import OWN_USES, TARGET
from hsprobe.commands import Argument, Command, commands
from hsprobe.commands.parsing import COMMON

DOCS = Path(__file__).resolve().parents[1] / "docs"
NOTICE = "Generated from the command table by `make docs`."

SUMMARY = "read a HotSpot JVM from a core dump or a live process"
DESCRIPTION = (
    "Every command prints the same in the shell and, as `jvm COMMAND`, in gdb and lldb. Results go "
    "to the standard output; diagnostics and progress go to the error output. An ADDR is a number "
    "in the shell and any expression in a debugger. With `--json` the result is one object with "
    "`schema` and `problems`; addresses are hexadecimal strings and sizes are bytes. Output files "
    "have mode 0600, appear whole or not at all, and replace nothing without `--force`."
)
EXIT_CODES = (
    ("0", "A complete answer"),
    ("1", "`check` found an error"),
    ("2", "Bad usage, or no answer"),
    ("3", "A partial answer; the error output and `problems` say what is missing"),
)
ENVIRONMENT = (
    ("HSPROBE_CACHE", "The folder for layouts read from DWARF; by default `~/.cache/hsprobe`"),
    ("HSPROBE_GDB, HSPROBE_LLDB", "The program that `hsprobe gdb` or `hsprobe lldb` starts"),
    ("HSPROBE_TRACEBACK", "Shows where an internal error arose"),
    ("DEBUGINFOD_URLS", "Servers to ask for libjvm's debug file; none is asked if it is unset"),
    ("TMPDIR", "Where temporary files go; by default a compressed core is unpacked in `/var/tmp`"),
    ("NO_COLOR", "Turns colour off"),
)

Rows = Sequence[tuple[str, str]]


def spelling(argument: Argument) -> str:
    settings = argument.settings
    choices = "|".join(map(str, settings.get("choices", ())))
    value = choices or settings.get("metavar") or argument.names[-1].lstrip("-").upper()
    if not argument.names[0].startswith("-"):
        return {"?": "[{}]", "*": "[{}...]", "+": "{}..."}.get(
            settings.get("nargs", ""), "{}"
        ).format(value)
    takes_value = settings.get("action", "store") in ("store", "append")
    return ", ".join(argument.names) + f" {value}" * takes_value


def rows(arguments: Sequence[Argument]) -> Rows:
    def meaning(settings: dict[str, Any]) -> str:
        text = str(settings.get("help", "")) % settings
        default = settings.get("default")
        unsaid = default not in (None, False, []) and "default" not in text
        return text[:1].upper() + text[1:] + f" (default: {default})" * unsaid

    return [(spelling(each), meaning(each.settings)) for each in arguments]


def synopsis(command: Command[Any]) -> str:
    operands = [spelling(each) for each in command.arguments if each.names[0][0] != "-"]
    return " ".join([command.name, *operands])


def uses() -> Rows:
    targets = [("--core FILE", "a core dump"), ("--pid PID", "a live process")]
    return [
        *((f"hsprobe {option} COMMAND", f"Read {what}") for option, what in targets),
        *((f"hsprobe {use}", text[0].upper() + text[1:]) for use, text in OWN_USES.items()),
    ]


def markdown_table(heading: str, table: Rows) -> Iterator[str]:
    yield from (f"| {heading} | Meaning |", "|---|---|")
    for row in table:
        name, meaning = (cell.replace("|", r"\|") for cell in row)
        yield f"| `{name}` | {meaning} |"
    yield ""


def markdown() -> Iterator[str]:
    yield from ("# Commands", "", f"<!-- {NOTICE} -->", "", DESCRIPTION, "")
    yield from markdown_table("Use", uses())
    yield from ("## Options for every command", "")
    yield from markdown_table("Option", rows(COMMON))
    yield from ("In the shell only:", "")
    yield from markdown_table("Option", rows(TARGET))
    yield from ("## Exit codes", "", "gdb keeps the last one in `$jvm_status`.", "")
    yield from markdown_table("Code", EXIT_CODES)
    yield from ("## Environment", "")
    yield from markdown_table("Variable", ENVIRONMENT)
    yield from ("## Reference", "")
    for command in commands():
        yield from (f"### `{synopsis(command)}`", "", f"{command.summary}.", "")
        if command.arguments:
            yield from markdown_table("Argument", rows(command.arguments))


def roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-")
    text = re.sub(r"[^\0-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", text)
    return r"\&" + re.sub(r"`(.*?)`", r"\\fB\1\\fR", text)


def roff_list(table: Rows) -> Iterator[str]:
    for name, meaning in table:
        yield from (".TP", roff(f"`{name}`"), roff(f"{meaning}."))


def manual() -> Iterator[str]:
    yield from (f'.\\" {NOTICE}', ".TH HSPROBE 1", ".nh", ".ad l")
    yield from (".SH NAME", rf"hsprobe \- {SUMMARY}", ".SH SYNOPSIS", *roff_list(uses()))
    yield from (".SH DESCRIPTION", roff(DESCRIPTION))
    yield from (".SH OPTIONS", *roff_list(rows((*TARGET, *COMMON))), ".SH COMMANDS")
    for command in commands():
        yield from roff_list([(synopsis(command), command.summary)])
        if command.arguments:
            yield from (".RS", *roff_list(rows(command.arguments)), ".RE")
    yield from (".SH EXIT STATUS", *roff_list(EXIT_CODES))
    yield from (".SH ENVIRONMENT", *roff_list(ENVIRONMENT))
    yield from (".SH SEE ALSO", roff("`gdb`(1), `lldb`(1), `jcmd`(1), `core`(5)"))


def pages() -> dict[Path, str]:
    written = {"commands.md": markdown(), "hsprobe.1": manual()}
    return {DOCS / name: "\n".join(lines).rstrip() + "\n" for name, lines in written.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
