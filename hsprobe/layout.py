"""Chooses where the layouts that VMStructs lacks come from: a given profile, DWARF or ours."""

from __future__ import annotations

import os
import zlib
from _weakref import proxy  # `weakref` is slow to import
from collections.abc import Sequence
from contextlib import suppress

from hsprobe import _core
from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING
from hsprobe._version import __version__
from hsprobe.errors import InputError, UnavailableError
from hsprobe.files import cache_folder, output_file
from hsprobe.shortage import reason

if TYPE_CHECKING:
    from hsprobe.files import StrPath
    from hsprobe.runtime import TopicLayout

BUNDLED = os.path.join(os.path.dirname(__file__), "layouts")
LARGEST_PROFILE = 16 << 20
EXTRACTION = "2"  # raise it when profiles that were cached before must not be used


@dataclass(frozen=True)
class DebugInfo:
    key: str  # names the build; empty if nothing does
    path: str | None


@dataclass(frozen=True)
class Fits:
    topics: tuple[TopicLayout, ...]


def read_profile(path: StrPath) -> str:
    try:
        with open(path, encoding="utf-8") as file:
            text = file.read(LARGEST_PROFILE + 1).removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"cannot read the layout {os.fspath(path)}: {reason(error)}") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text or len(text) > LARGEST_PROFILE:
        raise InputError(
            f"{os.fspath(path)} is not a layout profile, which is UTF-8 text of at most 16 MB. "
            "`hsprobe layout extract` makes one"
        )
    return text


def _read_bundled(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise InputError(f"cannot read the layout {path}: {reason(error)}") from None


def _wanted_text() -> bytes:
    folder = os.path.join(BUNDLED, "wanted")
    return b"\n".join(_read_bundled(f"{folder}/{topic}") for topic in sorted(os.listdir(folder)))


def wanted_names() -> list[str]:
    """What the walkers need from DWARF. native/dwarf/extract.h gives the forms."""
    lines = _wanted_text().decode().splitlines()
    return list(filter(None, (line.partition("#")[0].strip() for line in lines)))


def extract_profile(
    debug_file: StrPath, about: str, names: Sequence[str] = (), debug_dirs: Sequence[StrPath] = ()
) -> str:
    """Raises UnavailableError if the DWARF is sound but cannot be read whole."""
    from hsprobe.dwarf import read_dwarf

    supplement = _core.find_supplement(os.fsencode(debug_file), list(map(os.fsencode, debug_dirs)))
    return read_dwarf(os.fspath(debug_file), supplement.path, about, names or wanted_names())


def find_debug_info(library: StrPath, debug_dirs: Sequence[StrPath] = ()) -> DebugInfo:
    return _core.find_debug_info(os.fsencode(library), list(map(os.fsencode, debug_dirs)), True)


def bundled_folder(architecture: str) -> str:
    return BUNDLED if architecture == "x86-64" else os.path.join(BUNDLED, architecture.lower())


def bundled_releases(nearest_to: int, architecture: str = "x86-64") -> list[int]:
    names = [name for name in os.listdir(bundled_folder(architecture)) if name.endswith(".layout")]
    releases = [int(name[len("jdk") : -len(".layout")]) for name in names]
    return sorted(releases, key=lambda release: (abs(release - nearest_to), release))


def cache_path(build_key: str) -> str:
    # A later hsprobe that wants more, or extracts better, must not take this one's entries.
    wanted = zlib.crc32(f"{__version__} {EXTRACTION} ".encode() + _wanted_text())
    return os.path.join(cache_folder(), f"{build_key}-{wanted:08x}.layout")


class Layouts:
    """One VM's layout sources. They load when a walker first needs them."""

    def __init__(
        self, session: _core.Session, profile: StrPath | None, debug_dirs: Sequence[StrPath]
    ) -> None:
        for folder in debug_dirs:
            if not os.path.isdir(folder):
                raise InputError(f"--debug-dir: {os.fspath(folder)} is not a directory")
        self._session = session
        self.profile, self.debug_dirs = profile, tuple(debug_dirs)
        self.exact = False  # they are this very build's DWARF
        self._source: str | None = None
        session.set_layouts(proxy(self))  # weak, as no collector sees into a Session
        if profile is not None:
            self._supply(os.fspath(profile), read_profile(profile).encode(), exact=False)
            self._source = f"the profile {os.fspath(profile)}"
            self.debug_info(fetch=False)  # for its symbols, should libjvm be stripped

    def debug_info(self, *, fetch: bool = True) -> DebugInfo:
        return _core.find_debug_info(self._session, list(map(os.fsencode, self.debug_dirs)), fetch)

    def load(self) -> str:
        """Load the layouts now, and say where they are from."""
        if self._source is None:
            try:
                self._source = self._load_dwarf() or self._load_bundled()
            except UnavailableError as error:
                self._source = f"{self._load_bundled()}, since {error}"
        return self._source

    def of_topics(self) -> tuple[TopicLayout, ...]:
        """Have most topics choose their profiles. DWARF leaves nothing to choose."""
        self.load()
        return () if self.exact else _core.describe_fits(self._session).topics

    def _supply(self, origin: str, text: bytes, *, exact: bool) -> None:
        _core.supply_profile(self._session, os.fsencode(origin), text, exact)
        self.exact = exact

    def _load_dwarf(self) -> str | None:
        local = self.debug_info(fetch=False)
        cache = cache_path(local.key)
        with suppress(InputError):  # absent or damaged: make it anew
            self._supply("DWARF", read_profile(cache).encode(), exact=True)
            if not local.path:
                self.debug_info()  # a stripped libjvm still needs the file's symbols
            return f"DWARF of this build, cached in {cache}"
        path = local.path or self.debug_info().path
        if not path:
            return None
        text = extract_profile(path, f"build {local.key}", (), self.debug_dirs).encode()
        self._supply("DWARF", text, exact=True)
        with suppress(InputError, OSError):  # a read-only home only costs time
            os.makedirs(os.path.dirname(cache), exist_ok=True)
            with output_file(cache, force=True) as file:
                file.write(text)
        return f"DWARF of this build, from {path}"

    def _load_bundled(self) -> str:
        identity = _core.vm_identity(self._session)
        folder = bundled_folder(identity.architecture)
        for release in bundled_releases(identity.release, identity.architecture):
            path = os.fsencode(os.path.join(folder, f"jdk{release}.layout"))
            _core.supply_profile_file(self._session, f"bundled JDK {release} profile", path)
        return "bundled profiles, adapted and validated"
