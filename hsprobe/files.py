"""Output files: mode 0600, whole or not at all, and never over another unless forced."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hsprobe._typing import BinaryIO, Union
from hsprobe.errors import InputError

StrPath = Union[str, os.PathLike[str]]


def _create(folder: str) -> tuple[int, str | None]:
    """A file without a name where the file system allows, so that a kill leaves nothing behind."""
    if os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600), None
    import tempfile  # slow to import

    return tempfile.mkstemp(prefix=".hsprobe-", dir=folder)


def _name(fd: int, path: str) -> None:
    descriptors = os.open("/proc/self/fd", os.O_PATH)
    try:
        os.link(str(fd), path, src_dir_fd=descriptors, follow_symlinks=True)
    finally:
        os.close(descriptors)


def _move(temporary: str, path: str) -> None:
    """Unlike a rename, a link fails if the name was taken in the meantime."""
    try:
        os.link(temporary, path)
    except OSError:  # or the file system has no links
        if os.path.lexists(path):
            raise FileExistsError from None
        os.rename(temporary, path)


def scratch_file() -> BinaryIO:
    """One with no name. It is no memfd, as conda's Pythons are built without that call."""
    import tempfile

    try:
        return tempfile.TemporaryFile()
    except OSError as error:
        raise InputError(f"cannot make a temporary file: {error.strerror}. Set TMPDIR") from None


def large_scratch_folder() -> str:
    import tempfile

    usual = "/var/tmp" if os.access("/var/tmp", os.W_OK) else None  # /tmp is often memory
    return os.environ.get("TMPDIR") or usual or tempfile.gettempdir()


def large_scratch_file() -> tuple[BinaryIO, str]:
    """A file and its folder. It never has a name, so it goes even if we are killed."""
    import tempfile

    folder = large_scratch_folder()
    return tempfile.TemporaryFile(dir=folder), folder


def cache_folder() -> str:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("HSPROBE_CACHE") or os.path.join(home, "hsprobe")


@contextmanager
def output_file(path: StrPath, *, force: bool = False) -> Iterator[BinaryIO]:
    """Yield a temporary file beside `path`, which takes that name if the block ends well."""
    path = os.fspath(path)
    folder = os.path.dirname(path) or "."
    exists = InputError(f"{path} exists. Give --force to replace it")
    if os.path.lexists(path):
        if not os.path.isfile(path):
            raise InputError(f"{path} is not a regular file. Give another name")
        if not force:
            raise exists
    temporary = None
    try:
        fd, temporary = _create(folder)
        with open(fd, "w+b") as file:
            yield file
            file.flush()
            if not temporary:
                named = os.path.join(folder, f".hsprobe-{os.urandom(8).hex()}")
                _name(fd, named)
                temporary = named
        (os.replace if force else _move)(temporary, path)
    except FileExistsError:
        raise exists from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if temporary:
            with suppress(FileNotFoundError):
                os.unlink(temporary)
