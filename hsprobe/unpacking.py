"""Gives a core's bytes as one file, however they were packed."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from hsprobe._typing import TYPE_CHECKING, BinaryIO, Callable
from hsprobe.errors import InputError
from hsprobe.files import large_scratch_file, large_scratch_folder, output_file
from hsprobe.shortage import reason

if TYPE_CHECKING:
    from hsprobe.files import StrPath

# gzip, zstd, pzstd, lz4 in its two framings, xz, bzip2 and zip.
PACKED = (
    b"\x1f\x8b",
    b"\x28\xb5\x2f\xfd",
    b"\x50\x2a\x4d\x18",
    b"\x04\x22\x4d\x18",
    b"\x02\x21\x4c\x18",
    b"\xfd7zXZ\0",
    b"BZh",
    b"PK\x03\x04",
)
TAR_MAGIC = slice(257, 262)
# The members of an archive from `pack`.
PACKED_CORE, PACKED_ROOT = "hsprobe-pack/core", "hsprobe-pack/sysroot/"
MOST_PACKED_FILES, DEEPEST_PACKED_FILE = 10_000, 100


def parts_of(name: str) -> list[str] | None:
    """None unless the name is a plain path downwards."""
    parts = name.split("/")
    return None if {"", ".", ".."} & set(parts) or len(parts) > DEEPEST_PACKED_FILE else parts


class PackedFiles:
    """The libraries of an archive from `pack`, in a folder that lasts as long as this object.

    Only regular files are made in it, never a link, so no name can lead out of it."""

    def __init__(self, archive: str) -> None:
        self.folder: str | None = None
        self._archive = archive
        self._count = 0
        self._remove: Callable[[], object] = lambda: None

    def close(self) -> None:
        self._remove()

    def _make_folder(self) -> str:
        import shutil
        import tempfile
        import weakref

        folder = os.path.abspath(tempfile.mkdtemp(prefix="hsprobe-", dir=large_scratch_folder()))
        self._remove = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder

    def create(self, member: bytes) -> int | None:
        """A descriptor for the member's contents, or None if it is not one of those files."""
        name = os.fsdecode(member).removeprefix("./")
        if not name.startswith(PACKED_ROOT):
            return None
        parts = parts_of(name[len(PACKED_ROOT) :])
        self._count += 1
        if parts is None:
            raise InputError(
                f"{self._archive} has a member named {name}, which `pack` never writes. "
                "Unpack the core alone, and give that"
            )
        if self._count > MOST_PACKED_FILES:
            raise InputError(f"{self._archive} holds more than {MOST_PACKED_FILES} libraries")
        try:
            self.folder = self.folder or self._make_folder()
            os.makedirs(os.path.join(self.folder, *parts[:-1]), 0o700, exist_ok=True)
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
            return os.open(os.path.join(self.folder, *parts), flags, 0o600)
        except OSError as error:
            raise InputError(
                f"cannot unpack {name} from {self._archive}: {reason(error)}. "
                "If that is for want of room, name another folder in TMPDIR"
            ) from None


def _open_regular(path: str) -> BinaryIO:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise InputError(f"{path} is not a regular file. Save the core to one and give that")
        return open(path, "rb", buffering=0)
    except OSError as error:
        raise InputError(f"cannot open {path}: {reason(error)}") from None
    except ValueError as error:
        raise InputError(f"cannot open {path}: {error}") from None


def _is_packed(file: BinaryIO) -> bool:
    try:
        head = os.pread(file.fileno(), TAR_MAGIC.stop, 0)
    except OSError as error:
        raise InputError(f"cannot read {file.name}: {error.strerror}") from None
    is_tar = head[TAR_MAGIC] == b"ustar" and not head.startswith(b"\x7fELF")
    return is_tar or head.startswith(PACKED)


def _sink(keep: StrPath | None) -> tuple[AbstractContextManager[BinaryIO], str]:
    if keep is not None:
        if os.path.lexists(keep):
            raise InputError(f"--keep-core: {os.fspath(keep)} exists. Give another name")
        return output_file(keep), os.fspath(keep)
    try:
        return large_scratch_file()
    except OSError as error:
        raise InputError(
            f"cannot make a temporary file to unpack the core: {error.strerror}. "
            "Name a folder for it in TMPDIR"
        ) from None


@contextmanager
def core_file(
    path: str, keep: StrPath | None = None, files: PackedFiles | None = None
) -> Iterator[tuple[int, str | None]]:
    """Yield a descriptor of the plain core, and what was wrong with its packing, if anything."""
    with _open_regular(path) as source:
        if not _is_packed(source):
            if keep is not None:
                raise InputError(f"--keep-core is for a compressed core, and {path} is not one")
            yield source.fileno(), None
            return
        from hsprobe._unpack import unpack_core

        opener, place = _sink(keep)
        with opener as sink:
            failure, damage = unpack_core(
                source.fileno(),
                sink.fileno(),
                os.fsencode(path),
                os.fsencode(place),
                files.create if files else lambda _: None,
            )
            if failure:
                raise InputError(os.fsdecode(failure))
            unpacked = os.dup(sink.fileno())
    # Outside that block, so that a kept core stays even if it turns out to be no JVM's.
    try:
        yield unpacked, os.fsdecode(damage) if damage else None
    finally:
        os.close(unpacked)
