"""One archive of a core and the files that it needs: `vm.pack()`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hsprobe import _core
from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import InputError, UnavailableError
from hsprobe.files import large_scratch_file, output_file
from hsprobe.records import Problem, Result
from hsprobe.unpacking import PACKED_CORE, PACKED_ROOT, core_file, parts_of

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.files import StrPath
    from hsprobe.libraries import Library


@dataclass(frozen=True)
class Pack(Result):
    path: str
    size: int
    libraries: tuple[str, ...]  # that it holds, by the paths that the process knew
    debug_files: tuple[str, ...]
    missing: tuple[str, ...]  # of which this machine has no copy; each is a problem too


@contextmanager
def _plain_core(context: Context) -> Iterator[int]:
    if context.core_path:
        with core_file(context.core_path) as (fd, _):
            yield fd
    elif context.identity.kind == "process":
        try:
            file, folder = large_scratch_file()
        except OSError as error:
            raise InputError(
                f"cannot make a temporary file: {error.strerror}. Set TMPDIR"
            ) from None
        with file:
            _core.write_snapshot(context.session, file.fileno(), os.fsencode(folder))
            yield file.fileno()
    else:
        raise UnavailableError("`pack` needs a core file or a process on this machine")


def _member(path: str) -> str:
    """A core can hold any path. One that could lead elsewhere is cut to its file's name."""
    parts = parts_of(path[1:]) if path.startswith("/") else None
    return PACKED_ROOT + "/".join(parts or [os.path.basename(path).lstrip(".") or "unnamed"])


def _debug_member(library: Library, file: str) -> str:
    """Where it is looked for."""
    if library.build_id:
        return _member(
            f"/usr/lib/debug/.build-id/{library.build_id[:2]}/{library.build_id[2:]}.debug"
        )
    return _member(os.path.join(os.path.dirname(library.path), os.path.basename(file)))


def _debug_files(context: Context, libraries: tuple[Library, ...]) -> dict[str, str]:
    files = {
        _debug_member(each, each.debug_file): each.debug_file
        for each in libraries
        if each.debug_file
    }
    dwarf = context.layouts.debug_info(fetch=False).path
    libjvm = next((each for each in libraries if each.path == context.identity.libjvm), None)
    if dwarf and libjvm and dwarf != libjvm.copy:
        files[_debug_member(libjvm, dwarf)] = dwarf
        folders = list(map(os.fsencode, context.layouts.debug_dirs))
        with suppress(UnavailableError):  # the bundled layouts are then used, here as there
            shared = _core.find_supplement(os.fsencode(dwarf), folders).path
            if shared:
                files[_member(f"/usr/lib/debug/{os.path.basename(shared)}")] = shared
    return files


def write_pack(context: Context, path: StrPath, force: bool) -> Pack:
    from hsprobe._unpack import pack

    with output_file(path, force=force) as sink:
        if context.core_path and os.path.exists(path) and os.path.samefile(path, context.core_path):
            raise InputError(f"{os.fspath(path)} is the core itself. Give another name")
        context.layouts.load()  # which finds libjvm's debug file
        with _plain_core(context) as core:
            found = _core.vm_libraries(context.session)
            copies = {_member(each.path): each.copy for each in found if each.copy}
            debug_files = _debug_files(context, found.libraries)
            members = [
                (os.fsencode(PACKED_CORE), core, os.fsencode(context.core_path or "the core"))
            ]
            members += (
                (os.fsencode(name), -1, os.fsencode(file))
                for name, file in {**copies, **debug_files}.items()
            )
            failure = pack(sink.fileno(), os.fsencode(path), members)
        if failure:
            raise InputError(os.fsdecode(failure))
        os.fsync(sink.fileno())  # a full disk may show only now
        size = os.fstat(sink.fileno()).st_size
    missing = [Problem(each.name, each.refusal or "it was not found") for each in found.missing]
    return Pack(
        (*found.problems, *missing),
        os.fspath(path),
        size,
        tuple(each.path for each in found if each.copy),
        tuple(debug_files.values()),
        tuple(each.path for each in found.missing),
    )
