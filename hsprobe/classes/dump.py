"""Class files on their way into a folder or a jar. A class's name is the target's to choose, so it
never picks the place."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress

from hsprobe._dataclasses import dataclass
from hsprobe._typing import BinaryIO
from hsprobe.classes.records import ClassFile, ClassFiles, ClassLoader
from hsprobe.errors import InputError
from hsprobe.files import StrPath, output_file
from hsprobe.records import Address, Result

LONGEST_PART, LONGEST_PATH = 240, 1024
# No part of a valid name is empty or holds a dot, so `..` cannot come out of this.
_UNSAFE = re.compile(
    r"[\0-\x1f\x7f-\x9f.%\\:\u2028-\u202e\u2066-\u2069\ud800-\udfff]|(?<![^/])(?![^/])"
)


@dataclass(frozen=True)
class DumpedClass:
    name: str
    address: Address  # of its Klass
    loader: ClassLoader
    path: str  # within the folder or jar
    size: int
    computed_stack_maps: int  # methods whose stack maps the VM had not kept


@dataclass(frozen=True)
class ClassDump(Result):
    path: str
    classes: tuple[DumpedClass, ...]
    # The folders of the loaders that have defined a name which an older loader has too.
    loader_folders: tuple[str, ...]


def _escape(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode("utf-8", "surrogatepass")) or "%"


def _stem(file: ClassFile) -> str:
    stem = _UNSAFE.sub(_escape, file.internal_name)
    size = len(stem.encode())
    if size > LONGEST_PART and (
        size > LONGEST_PATH or max(map(len, stem.encode().split(b"/"))) > LONGEST_PART
    ):
        return f"{stem.rpartition('/')[2][: LONGEST_PART // 6]}.{file.address:#x}"
    return stem


class Places:
    """Gives each class a path of its own. Those that it makes up hold a dot, as no class's does."""

    def __init__(self) -> None:
        self.classes: list[DumpedClass] = []
        self.loader_folders: dict[str, None] = {}
        self._taken: set[str] = set()

    def assign(self, files: Iterable[ClassFile]) -> Iterator[tuple[str, bytes]]:
        for file in files:
            path = own = f"{_stem(file)}.class"
            for folder in (f"loader.{file.loader.address or 0:#x}", f"class.{file.address:#x}"):
                if path not in self._taken:
                    break
                path = f"{folder}/{own}"
            if path != own:
                self.loader_folders[path.partition("/")[0]] = None
            self._taken.add(path)
            size, computed = len(file.content), file.computed_stack_maps
            self.classes.append(
                DumpedClass(file.name, file.address, file.loader, path, size, computed)
            )
            yield path, file.content


def _is_jar(to: str) -> bool:
    return to.endswith(".jar") and not os.path.isdir(to)


def check_destination(to: StrPath, force: bool) -> None:
    """What can be told before the classes are read."""
    to = os.fspath(to)
    if not to:
        raise InputError("the folder's name is empty")
    if os.path.lexists(to) and not os.path.isdir(to):
        if not _is_jar(to):
            raise InputError(f"{to} is not a folder. Give another name")
        if not force:
            raise InputError(f"{to} exists. Give --force to replace it")


def write_jar(file: BinaryIO, entries: Iterable[tuple[str, bytes]]) -> None:
    import zipfile

    with zipfile.ZipFile(file, "w") as jar:
        for path, content in entries:
            jar.writestr(path, content)


def _fill(root: bytes, entries: Iterable[tuple[str, bytes]]) -> None:
    made = {b""}
    descriptor = os.open(root, os.O_PATH | os.O_DIRECTORY)
    try:
        for text, content in entries:
            path = text.encode()  # as Java looks for it, whatever our locale
            missing, folder = [], path.rpartition(b"/")[0]
            while folder not in made:
                missing.append(folder)
                folder = folder.rpartition(b"/")[0]
            for folder in reversed(missing):
                os.mkdir(folder, 0o700, dir_fd=descriptor)
                made.add(folder)
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(path, flags, 0o600, dir_fd=descriptor), "wb") as file:
                file.write(content)
    finally:
        os.close(descriptor)


def _moves(fresh: bytes, to: bytes, force: bool) -> list[tuple[bytes, bytes]]:
    """What puts one tree into the other. It follows no link, which could lead anywhere."""
    moves, pending = [], [(fresh, to)]
    while pending:
        source, folder = pending.pop()
        for entry in list(os.scandir(source)):
            target = os.path.join(folder, entry.name)
            try:
                mode = os.lstat(target).st_mode
            except FileNotFoundError:
                moves.append((entry.path, target))
                continue
            if entry.is_dir() and stat.S_ISDIR(mode):
                pending.append((entry.path, target))
            elif entry.is_dir() or not stat.S_ISREG(mode):
                raise InputError(f"{os.fsdecode(target)} is in the way. Give another folder")
            elif force:
                moves.append((entry.path, target))
            else:
                raise InputError(f"{os.fsdecode(target)} exists. Give --force to replace it")
    return moves


def _write_folder(to: str, entries: Iterable[tuple[str, bytes]], force: bool) -> None:
    """In a fresh folder first, so that a failure leaves `to` as it was."""
    target = os.fsencode(to).rstrip(b"/") or b"/"
    exists = os.path.isdir(target)
    beside = target if exists else os.path.dirname(target)
    fresh = os.path.join(beside, f".hsprobe-{os.urandom(8).hex()}".encode())
    try:
        os.makedirs(fresh, 0o700)
        _fill(fresh, entries)
        for move in _moves(fresh, target, force) if exists else [(fresh, target)]:
            os.replace(*move)
    except OSError as error:
        raise InputError(f"cannot write {to}: {error.strerror}") from None
    finally:
        if os.path.isdir(fresh):
            import shutil

            with suppress(OSError):
                shutil.rmtree(fresh)


def write_classes(found: ClassFiles, to: StrPath, force: bool) -> ClassDump:
    to, places = os.fspath(to), Places()
    if _is_jar(to):
        with output_file(to, force=force) as file:
            write_jar(file, places.assign(found))
    else:
        _write_folder(to, places.assign(found), force)
    return ClassDump(found.problems, to, tuple(places.classes), tuple(places.loader_folders))
