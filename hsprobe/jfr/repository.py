"""Finds the chunks that a JVM left on disk, and tells its own from those of others."""

from __future__ import annotations

import os
import stat
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hsprobe._dataclasses import dataclass, field
from hsprobe._typing import BinaryIO
from hsprobe.errors import InputError
from hsprobe.jfr.times import MILLISECOND, SECOND, time_text
from hsprobe.records import Problem, Result

HEADER = struct.Struct(">4sHH7qB3x")
SUFFIXES = (".jfr", ".part")
EMERGENCY_NAMES = ("hs_err_pid{}.jfr", "hs_oom_pid{}.jfr", "hs_soe_pid{}.jfr")
# Between two readings of the moment at which a VM started. JDK 8 and 11 round to milliseconds.
SAME_START = 5 * MILLISECOND
MOST_DRIFT_PERCENT = 1  # of a clock that counts cycles, as in native/jfr/clock.c
REMEDY = "Give the folder or the file with --repository, or try --salvage"


@dataclass(frozen=True)
class Clock:
    start_nanos: int
    start_ticks: int
    frequency: int

    @property
    def vm_start(self) -> int:
        return self.start_nanos - self.start_ticks * SECOND // max(self.frequency, 1)

    def most_drift_until(self, nanos: int) -> int:
        apart = abs(nanos - self.start_nanos)
        return 0 if self.frequency == SECOND else apart * MOST_DRIFT_PERCENT // 100

    def may_be_of_the_same_vm(self, other: Clock) -> bool:
        drift = self.most_drift_until(other.start_nanos)
        return abs(self.vm_start - other.vm_start) <= SAME_START + drift


@dataclass(frozen=True)
class Writer:
    """native/jfr/writer.h explains the fields."""

    clock: Clock
    previous_start_nanos: int
    is_open: bool
    is_rotating: bool
    position: int
    last_checkpoint: int
    repository: str | None
    dump_directory: str | None


@dataclass(frozen=True)
class KnownFile:
    path: str | None
    size: int


@dataclass(frozen=True)
class KnownFiles:
    finished: tuple[KnownFile, ...]
    current: str | None
    unfinished: str | None
    working_directory: str | None


@dataclass(frozen=True)
class Root:
    path: str


@dataclass(frozen=True)
class FileHints(Result):
    """What the VM knows of its files."""

    writer: Writer
    files: KnownFiles
    roots: tuple[Root, ...]  # folders that stand for its "/"
    pid: int
    crashed: bool


@contextmanager
def _reading(path: str) -> Iterator[BinaryIO]:
    """Never waits, as opening a pipe would."""
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(0, "it is not a regular file")
        yield file


@dataclass(frozen=True)
class Chunk:
    path: str
    offset: int
    size: int  # as far as the file has it
    clock: Clock | None  # JDK 8 and 11 fill the header in only when they close the chunk
    end_nanos: int | None  # None until it is finished
    full_size: int = 0  # as its header has it, once finished

    def read(self) -> bytes:
        try:
            with _reading(self.path) as file:
                file.seek(self.offset)
                return file.read(self.size)
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None

    @property
    def start_nanos(self) -> int | None:
        return self.clock.start_nanos if self.clock else None

    def is_all_before(self, nanos: int) -> bool:
        if self.clock is None or self.end_nanos is None:
            return False
        return self.end_nanos + self.clock.most_drift_until(self.end_nanos) < nanos


@dataclass(frozen=True)
class Ignored:
    path: str
    reason: str


def _chunk_at(
    path: str, offset: int, left: int, head: bytes, writer: Writer | None
) -> Chunk | None:
    if not head and not offset:
        return Chunk(path, 0, 0, None, None)  # JDK 8 and 11 hold even the header back
    if len(head) < HEADER.size or not head.startswith(b"FLR\0\0\2"):
        return None
    _, _, minor, size, _, metadata, nanos, duration, ticks, frequency, generation = HEADER.unpack(
        head
    )
    clock = Clock(nanos, ticks, frequency)
    # JDK 8 and 11 have no generation. Their header is garbage until they close the chunk, and they
    # rename its file a moment later.
    just_closed = (
        writer is not None
        and (size, nanos) == (left, writer.previous_start_nanos)
        and nanos + duration == writer.clock.start_nanos
        and 0 < ticks < writer.clock.start_ticks
    )
    is_finished = not generation and (minor or just_closed or not path.endswith(".part"))
    if is_finished and HEADER.size <= metadata < size:
        return Chunk(path, offset, min(size, left), clock, nanos + duration, size)
    return Chunk(path, offset, left, clock if minor else None, None)


def read_chunks(path: str, writer: Writer | None) -> Iterator[Chunk | Ignored]:
    try:
        with _reading(path) as file:
            offset, size = 0, os.fstat(file.fileno()).st_size
            while not offset or offset < size:
                file.seek(offset)
                chunk = _chunk_at(path, offset, size - offset, file.read(HEADER.size), writer)
                yield chunk or Ignored(path, f"it has no JFR header at offset {offset}")
                if not chunk or not chunk.size:
                    return
                offset += chunk.size
    except OSError as error:
        yield Ignored(path, error.strerror or "it cannot be read")


def _files_in(folder: str, depth: int) -> Iterator[str]:
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if not os.path.isdir(path):
            if name.endswith(SUFFIXES):
                yield path
        elif depth and os.access(path, os.R_OK | os.X_OK):
            yield from _files_in(path, depth - 1)


def given_files(place: str) -> list[str]:
    """A repository's base folder holds one folder for each JVM."""
    try:
        return list(_files_in(place, 1))
    except NotADirectoryError:
        return [place]
    except OSError as error:
        raise InputError(f"--repository: cannot read {place}: {error.strerror}") from None


def candidate_files(vm: FileHints, given: Sequence[str], core: str | None) -> list[str]:
    def places(path: str | None) -> list[str]:
        if not path:
            return []
        path = os.path.join(vm.files.working_directory or "", path)
        return [*(os.path.join(root.path, path.lstrip("/")) for root in vm.roots), path]

    paths = [path for place in given for path in given_files(place)]
    # A JVM can change its repository, and leave earlier chunks in the former one.
    former = (os.path.dirname(known.path) for known in vm.files.finished if known.path)
    for repository in () if given else dict.fromkeys([vm.writer.repository, *former]):
        for folder in places(repository):
            if os.path.isdir(folder) and os.access(folder, os.R_OK | os.X_OK):
                paths += _files_in(folder, 0)
                break
    if vm.crashed:
        folders = places(vm.writer.dump_directory) + places(vm.files.working_directory)
        for folder in folders + ([os.path.dirname(core)] if core else []):
            names = (os.path.join(folder, name.format(vm.pid)) for name in EMERGENCY_NAMES)
            paths += filter(os.path.exists, names)
    return list(dict.fromkeys(paths))


def _name(path: str | None) -> str | None:
    return path and os.path.basename(path)


def _is_open_file(chunk: Chunk, vm: FileHints) -> bool:
    """For a file whose header says nothing yet. Its name holds the second at which it was begun,
    and its folder's name the JVM's pid."""
    in_place = _name(os.path.dirname(chunk.path)) == _name(vm.writer.repository)
    named = _name(chunk.path) == _name(vm.files.unfinished)
    return named and (in_place or chunk.size == vm.writer.position)


@dataclass
class Selection:
    """The chunks of one VM, as of the moment at which it was stopped."""

    finished: list[Chunk] = field(default_factory=list)  # oldest first
    current: Chunk | None = None  # open, or closed by the crash: it needs the VM's help
    ignored: list[Ignored] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    lost_history: list[Problem] = field(default_factory=list)  # concerns only finished chunks


def _choose_current(
    vm: FileHints, by_start: dict[int, Chunk], rest: list[Chunk]
) -> tuple[Chunk | None, str | None]:
    """The chunk, or else what is missing."""
    writer, names = vm.writer, (_name(vm.files.current), _name(vm.files.unfinished))
    newest, before = (
        by_start.get(writer.clock.start_nanos),
        by_start.get(writer.previous_start_nanos),
    )
    if not writer.is_open:
        if vm.crashed and writer.position:
            return before, "the events that the VM wrote out as it crashed"
        just_closed = writer.is_rotating and writer.position and vm.files.current
        return None, "the chunk that the VM had just closed" if just_closed and not before else None
    # A rotation takes the next chunk's time before it closes the file.
    if before and before.end_nanos is None:
        return before, None
    if before and writer.is_rotating and _name(before.path) in names:
        return None, None  # the VM ran on and finished it
    was_written = writer.position > HEADER.size or (writer.position and writer.last_checkpoint)
    current = newest or next((chunk for chunk in rest if _is_open_file(chunk, vm)), None)
    return current, "the events flushed to the open chunk" if was_written else None


def _is_own(chunk: Chunk, vm: FileHints, next_start: int) -> bool:
    """Each chunk ends on the nanosecond at which the next begins, unless recording paused."""
    if chunk.end_nanos is None or chunk.clock is None or chunk.end_nanos > next_start:
        return False
    if chunk.end_nanos == next_start or chunk.start_nanos == vm.writer.previous_start_nanos:
        return True
    drift = abs(chunk.clock.vm_start - vm.writer.clock.vm_start)
    known = any(
        (file.size, _name(file.path)) == (chunk.full_size, _name(chunk.path))
        for file in vm.files.finished
    )
    # A clock that counts cycles drifts, and the time of day can be set.
    return known or (
        drift <= SAME_START
        and (bool(vm.problems) or chunk.full_size in {f.size for f in vm.files.finished})
    )


def _why_not(chunk: Chunk, vm: FileHints) -> str:
    if chunk.clock is None:
        return "it is unfinished, and not the file that this JVM had open"
    if not vm.writer.clock.may_be_of_the_same_vm(chunk.clock):
        started = min(max(chunk.clock.vm_start, 0), 1 << 62)
        return f"it is from another JVM, which started at {time_text(started)}"
    if chunk.clock.start_nanos >= vm.writer.clock.start_nanos:
        return "it was begun after the dump"
    return "no recording of this JVM holds it"


def select_chunks(vm: FileHints, paths: Sequence[str]) -> Selection:
    selection = Selection()
    by_start: dict[int, Chunk] = {}
    without_start = []
    for found in (each for path in paths for each in read_chunks(path, vm.writer)):
        if isinstance(found, Ignored):
            selection.ignored.append(found)
        elif found.start_nanos is None:
            without_start.append(found)
        # The emergency file repeats the repository.
        elif found.start_nanos not in by_start or found.size > by_start[found.start_nanos].size:
            by_start[found.start_nanos] = found
    current, missing = _choose_current(vm, by_start, without_start)
    selection.current = current
    if missing and not current:
        selection.problems.append(Problem(missing, f"their file was not found. {REMEDY}"))

    next_start = (current and current.start_nanos) or vm.writer.clock.start_nanos
    for chunk in [by_start[start] for start in sorted(by_start, reverse=True)] + without_start:
        if chunk is current or not chunk.size:
            continue
        if _is_own(chunk, vm, next_start):
            selection.finished.insert(0, chunk)
            next_start = chunk.start_nanos or next_start
        else:
            selection.ignored.append(Ignored(chunk.path, _why_not(chunk, vm)))
    selection.ignored = list(dict.fromkeys(selection.ignored))

    found_sizes = Counter(chunk.full_size for chunk in [*selection.finished, current] if chunk)
    lost = list((Counter(file.size for file in vm.files.finished) - found_sizes).elements())
    if lost:
        what = f"{len(lost)} of the finished chunks, with {sum(lost)} bytes"
        cause = f"the VM kept them in {vm.writer.repository}. Give their folder with --repository"
        selection.lost_history.append(Problem(what, cause))
    return selection
