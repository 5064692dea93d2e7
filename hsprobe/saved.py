"""Reads a result that `--json` saved. A value of the wrong type is refused by its place."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator, Sequence

from hsprobe._typing import TYPE_CHECKING, NoReturn
from hsprobe.errors import InputError
from hsprobe.records import Address
from hsprobe.shortage import reason

if TYPE_CHECKING:
    from hsprobe.files import StrPath

READABLE_SCHEMA = 1
LARGEST = 512 << 20


class Saved:
    """One value of the document."""

    def __init__(self, value: object, file: str, remedy: str, place: str = "") -> None:
        self._value, self._file, self._remedy, self._place = value, file, remedy, place

    def refuse(self, wanted: str) -> NoReturn:
        """Raise an InputError that says where this value is, and what belongs there."""
        kinds: dict[type, str] = {dict: "an object", list: "a list"}
        import json

        found = kinds.get(type(self._value)) or f"{json.dumps(self._value):.40}"
        place = f"`{self._place}`" if self._place else "the document"
        raise InputError(f"{self._file}: {place} should be {wanted}, not {found}. {self._remedy}")

    def __getitem__(self, key: str) -> Saved:
        if not isinstance(self._value, dict):
            self.refuse("an object")
        place = f"{self._place}.{key}" if self._place else key
        if key not in self._value:
            raise InputError(f"{self._file} lacks the key `{place}`. {self._remedy}")
        return Saved(self._value[key], self._file, self._remedy, place)

    def has(self, key: str) -> bool:
        """Whether this object has the key, which an earlier release may not have written."""
        return isinstance(self._value, dict) and key in self._value

    def __iter__(self) -> Iterator[Saved]:
        if not isinstance(self._value, list):
            self.refuse("a list")
        for index, item in enumerate(self._value):
            yield Saved(item, self._file, self._remedy, f"{self._place}[{index}]")

    def number(self) -> int:
        """A whole number, which a tool that has only doubles may have written as `1.0`."""
        value = self._value
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if not isinstance(value, int) or isinstance(value, bool) or abs(value) >= 1 << 64:
            self.refuse("a whole number")
        return value

    def optional_number(self) -> int | None:
        """A whole number, or None for null."""
        return None if self._value is None else self.number()

    def flag(self) -> bool:
        """True or false."""
        if not isinstance(self._value, bool):
            self.refuse("true or false")
        return self._value

    def text(self) -> str:
        """A string."""
        if not isinstance(self._value, str):
            self.refuse("text")
        return self._value

    def optional_text(self) -> str | None:
        """A string, or None for null."""
        return None if self._value is None else self.text()

    def address(self) -> Address:
        """A string such as `0x7f00`."""
        if not isinstance(self._value, str) or not re.fullmatch("0x[0-9a-fA-F]{1,16}", self._value):
            self.refuse('an address such as "0x7f00"')
        return Address(self._value, 16)


def decode(data: bytes) -> str:
    """UTF-8, or UTF-16 as PowerShell's `>` writes it."""
    import json

    return data.decode(json.detect_encoding(data), "replace")


def is_saved(path: str) -> bool:
    """Whether the file is text, and so no core."""
    try:
        if stat.S_ISFIFO(os.stat(path).st_mode):  # it can be read once, and no core comes that way
            return True
        with open(path, "rb") as file:
            head = decode(file.read(4096))
    except OSError as error:
        raise InputError(f"cannot read {path}: {reason(error)}") from None
    return "\0" not in head and not head.startswith("ProblemType:")  # apport's wraps a core


def read_saved(name: str, remedy: str) -> bytes:
    """The file's bytes. It may be a pipe."""
    try:
        with open(name, "rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
            if size > LARGEST:
                raise InputError(f"{name} is larger than {LARGEST >> 20} MB. {remedy}")
            return file.read(size or LARGEST)
    except OSError as error:
        raise InputError(f"cannot read {name}: {reason(error)}") from None


def _parse(name: str, data: bytes, remedy: str) -> object:
    import json

    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        fault = f"its JSON is broken or cut short at line {error.lineno}, column {error.colno}"
    except UnicodeDecodeError:
        fault = "it is not UTF-8 or UTF-16 text"
    except (ValueError, RecursionError):
        fault = "it nests too deeply, or has a number that is too long"
    raise InputError(f"{name} is not a saved result: {fault}. {remedy}")


def load_saved(
    path: StrPath, commands: Sequence[str], remedy: str, data: bytes | None = None
) -> Saved:
    """The document, if one of `commands` wrote it in a schema that this hsprobe reads. `data` is
    the file's content, if that has been read."""
    name = os.fspath(path)
    data = read_saved(name, remedy) if data is None else data
    saved = Saved(_parse(name, data, remedy), name, remedy)
    command = saved["command"].text()
    if command not in commands:
        raise InputError(f"{name} holds the result of `{command:.40}`. {remedy}")
    if saved["schema"].number() > READABLE_SCHEMA:
        raise InputError(f"{name} was saved by a later hsprobe. Upgrade this one")
    return saved
