"""A command's own arguments, which are argparse's to read and to explain."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from hsprobe._typing import NoReturn
from hsprobe.commands import Argument
from hsprobe.errors import InputError


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, arguments: Sequence[Argument], summary: str = "") -> None:
        super().__init__(prog, description=summary, add_help=False, allow_abbrev=False)
        # Adding makes formatters, each of which would import shutil for the terminal's width.
        self.formatter_class = lambda prog: argparse.HelpFormatter(prog, width=80)
        for each in arguments:
            self.add_argument(*each.names, **each.settings)
        self.formatter_class = argparse.HelpFormatter

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`")
