"""Where to look for a target's files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from hsprobe._dataclasses import dataclass, replace
from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import InputError

if TYPE_CHECKING:
    from hsprobe.files import StrPath


@dataclass(frozen=True)
class Search:
    """Where to look for the target's files and layouts, before the places that it recorded."""

    layout: StrPath | None = None
    debug_dirs: tuple[StrPath, ...] = ()
    jdks: tuple[StrPath, ...] = ()
    sysroots: tuple[StrPath, ...] = ()

    @staticmethod
    def of(
        layout: StrPath | None,
        debug_dirs: Sequence[StrPath],
        jdk: StrPath | None,
        sysroot: StrPath | None,
    ) -> Search:
        if sysroot is not None and not os.path.isdir(sysroot):
            raise InputError(f"--sysroot: {os.fspath(sysroot)} is not a directory")
        jdks = () if jdk is None else _jdk_folders(os.fspath(jdk))
        return Search(layout, tuple(debug_dirs), jdks, (sysroot,) if sysroot else ())

    def folders(self) -> tuple[list[bytes], list[bytes], list[bytes]]:
        """The roots, JDKs and debug folders for the C core, as absolute paths."""
        roots, jdks, debug_dirs = (
            [os.fsencode(os.path.abspath(folder)) for folder in group]
            for group in (self.sysroots, self.jdks, self.all_debug_dirs(None))
        )
        return roots, jdks, debug_dirs

    def with_packed(self, folder: str) -> Search:
        """With the files from a `pack`. Those whose folder was not known lie at its top."""
        is_loose = any(each.is_file() for each in list(os.scandir(folder)))
        jdks = (*self.jdks, folder) if is_loose else self.jdks
        return replace(self, sysroots=(*self.sysroots, folder), jdks=jdks)

    def inside(self, pid: int) -> Search:
        """For a core of that process, whose files may be in another file system than ours."""
        return replace(self, sysroots=(*self.sysroots, *_own_root(pid)))

    def all_debug_dirs(self, pid: int | None) -> list[StrPath]:
        """Those given, and the usual one in each other file system that the target may see."""
        roots = [*self.sysroots, *(_own_root(pid) if pid else [])]
        inside = [os.path.join(root, "usr/lib/debug") for root in roots if not _is_our_root(root)]
        return [*self.debug_dirs, *filter(os.path.isdir, inside)]


def _jdk_folders(given: str) -> tuple[str, ...]:
    """The folder itself comes first, as it may hold loose files."""
    from hsprobe.jdk_homes import jdk_homes

    folders = [*filter(os.path.isdir, [given]), *jdk_homes(given)]
    if not folders:
        raise InputError(f"--jdk: {given} is not a directory, nor a file of a JDK")
    return tuple(dict.fromkeys(folders))


def _own_root(pid: int) -> list[str]:
    """Through any thread that is left, as the main one may have ended."""
    with suppress(OSError):
        for tid in os.listdir(f"/proc/{pid}/task"):
            if os.path.exists(f"/proc/{tid}/root"):
                return [f"/proc/{tid}/root"]
    return []


def _is_our_root(folder: StrPath) -> bool:
    try:
        return os.path.samefile(folder, "/")
    except OSError:
        return False
