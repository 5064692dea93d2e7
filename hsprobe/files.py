"""Output files: mode 0600, whole or not at all, and never over another unless forced."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO

from hsprobe.errors import InputError

if TYPE_CHECKING:
    from hsprobe.vm import StrPath


@contextmanager
def output_file(path: StrPath, *, force: bool = False) -> Iterator[BinaryIO]:
    """Yield a temporary file beside `path`, which takes that name if the block ends well."""
    import tempfile  # slow to import, and most commands write nothing

    path = os.fspath(path)
    exists = InputError(f"{path} exists. Give --force to replace it")
    if os.path.lexists(path):
        if not os.path.isfile(path):
            raise InputError(f"{path} is not a regular file. Give another name")
        if not force:
            raise exists
    temporary = None
    try:
        fd, temporary = tempfile.mkstemp(prefix=".hsprobe-", dir=os.path.dirname(path) or ".")
        with open(fd, "w+b") as file:
            yield file
        # Unlike a rename, a link fails if the name was taken in the meantime.
        (os.replace if force else os.link)(temporary, path)
    except FileExistsError:
        raise exists from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if temporary:
            with suppress(FileNotFoundError):
                os.unlink(temporary)
