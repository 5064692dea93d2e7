"""Joins a JVM's finished chunks and one made from its open chunk and its buffers."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial

from hsprobe import _core
from hsprobe._dataclasses import dataclass, field
from hsprobe._typing import TYPE_CHECKING, BinaryIO
from hsprobe.errors import InputError
from hsprobe.files import output_file
from hsprobe.jfr.repository import (
    Chunk,
    FileHints,
    Ignored,
    Selection,
    candidate_files,
    select_chunks,
)
from hsprobe.jfr.times import DAY
from hsprobe.records import Problem, Result, unwarned

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.files import StrPath


@dataclass(frozen=True)
class Tally:
    events: int
    first: int
    last: int


@dataclass(frozen=True)
class Unresolved:
    """Constants that events refer to and that are gone."""

    type: str
    count: int


@dataclass(frozen=True)
class Losses:
    dropped_bytes: int
    dropped_events: int
    unresolved: tuple[Unresolved, ...]


@dataclass(frozen=True)
class Tail(Result):
    """native/jfr/recover.h explains the fields."""

    from_file: Tally
    from_buffers: Tally
    salvaged: Tally
    losses: Losses
    duplicates: int
    types_added: int
    mid_flush: bool


@dataclass(frozen=True)
class Copy(Result):
    tally: Tally
    losses: Losses
    repaired: bool


@dataclass(frozen=True)
class Source:
    """Where some of the events came from. The times are those at which they began."""

    # "chunk", "repaired chunk", "open chunk", "emergency chunk", "buffers" or "salvage"
    kind: str
    path: str | None
    events: int
    first: int | None
    last: int | None

    @staticmethod
    def of(kind: str, path: str | None, tally: Tally) -> Source:
        """A source with the count and the time span of the events in the tally."""
        span = (tally.first, tally.last) if tally.events else (None, None)
        return Source(kind, path, tally.events, *span)


@dataclass(frozen=True)
class Dump(Result):
    path: str
    size: int
    events: int
    first: int | None
    last: int | None
    sources: tuple[Source, ...]
    types_added: int  # event types that only the Java heap described
    interrupted: str | None  # "flush" or "rotation", if the VM was stopped inside one
    duplicates: int  # events that were in two places for that reason, and are written once
    dropped_bytes: int  # damaged
    dropped_events: int  # of unknown types
    unresolved: tuple[Unresolved, ...]
    ignored: tuple[Ignored, ...]  # files


@dataclass(frozen=True)
class Recovered:
    chunks: Selection
    tail: Tail
    current_kind: str
    interrupted: str | None
    problems: tuple[Problem, ...]
    inputs: tuple[str, ...]


def dump_time(context: Context) -> int:
    """A core does not say when it was made, but its file is no older."""
    try:
        return os.stat(context.core_path or "").st_mtime_ns
    except OSError:
        return time.time_ns()


def _read_if_there(chunk: Chunk) -> bytes:
    try:
        return chunk.read()
    except InputError:  # what it would have resolved is reported as missing
        return b""


def recover(
    context: Context, into: BinaryIO, repository: Sequence[StrPath], salvage: bool
) -> Recovered:
    """Write the last chunk, which needs the VM. A live one runs on afterwards."""

    def read_files() -> tuple[FileHints, list[str], Selection, bytes, bytes]:
        known = _core.jfr_file_hints(context.session)
        paths = candidate_files(
            known, [os.fspath(place) for place in repository], context.core_path
        )
        chunks = select_chunks(known, paths)
        current = chunks.current.read() if chunks.current else b""
        return known, paths, chunks, current, chunks.finished[-1].read() if chunks.finished else b""

    with context.paused(), unwarned():
        known, paths, chunks, current, previous = context.in_pause(f"JFR {repository}", read_files)
        writer = known.writer
        into.seek(0)
        into.truncate()  # of what a rehearsal wrote
        tail = _core.jfr_recover(
            context.session,
            current,
            writer.is_open and chunks.current is not None,
            previous,
            [partial(_read_if_there, chunk) for chunk in reversed(chunks.finished[:-1])],
            salvage,
            min(max(dump_time(context), writer.clock.start_nanos) + DAY, (1 << 63) - 1),
            into.fileno(),
        )
    interrupted = "rotation" if writer.is_rotating else "flush" if tail.mid_flush else None
    problems = (*known.problems, *chunks.problems, *tail.problems)
    kind = "open chunk" if writer.is_open else "emergency chunk"
    return Recovered(chunks, tail, kind, interrupted, problems, tuple(paths))


def refuse_to_replace(path: str, inputs: Sequence[str]) -> None:
    if os.path.exists(path) and any(
        os.path.exists(each) and os.path.samefile(path, each) for each in inputs
    ):
        raise InputError(
            f"{path} is one of the JVM's own files, which stay as they are. Give another name"
        )


@dataclass
class Parts:
    """What has gone into a dump."""

    sources: list[Source] = field(default_factory=list)
    losses: list[Losses] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def add(self, kind: str, path: str, copy: Copy) -> None:
        """Count a chunk that has been written."""
        self.sources.append(Source.of(kind, path, copy.tally))
        self.problems += copy.problems
        self.losses.append(copy.losses)

    def copy(self, chunk: Chunk, file: BinaryIO) -> None:
        """Append a finished chunk to the file."""
        try:
            data = chunk.read()
        except InputError as error:  # a live JVM deletes its oldest chunks
            self.problems.append(Problem("a finished chunk", str(error)))
            return
        with unwarned():
            copy = _core.jfr_copy_chunk(data, os.fsencode(chunk.path), file.fileno())
        self.add("repaired chunk" if copy.repaired else "chunk", chunk.path, copy)

    def dump(
        self, path: str, size: int, ignored: Sequence[Ignored], found: Recovered | None = None
    ) -> Dump:
        """The result. `found` is what the VM gave, if there is one."""
        unresolved = Counter[str]()
        for each in (each for part in self.losses for each in part.unresolved):
            unresolved[each.type] += each.count
        return Dump(
            problems=tuple(self.problems),
            path=path,
            size=size,
            events=sum(source.events for source in self.sources),
            first=min((s.first for s in self.sources if s.first is not None), default=None),
            last=max((s.last for s in self.sources if s.last is not None), default=None),
            sources=tuple(self.sources),
            types_added=found.tail.types_added if found else 0,
            interrupted=found.interrupted if found else None,
            duplicates=found.tail.duplicates if found else 0,
            dropped_bytes=sum(part.dropped_bytes for part in self.losses),
            dropped_events=sum(part.dropped_events for part in self.losses),
            unresolved=tuple(Unresolved(*each) for each in unresolved.items()),
            ignored=tuple(ignored),
        )


def write_dump(
    context: Context,
    path: str,
    repository: Sequence[StrPath],
    salvage: bool,
    force: bool,
) -> Dump:
    import shutil
    import tempfile  # slow to import

    with output_file(path, force=force) as file:
        with tempfile.TemporaryFile(dir=os.path.dirname(path) or ".") as last_chunk:
            found = context.briefly(lambda: recover(context, last_chunk, repository, salvage))
            refuse_to_replace(path, [*found.inputs, context.core_path or ""])
            tail = found.tail
            parts = Parts([], [tail.losses], [*found.chunks.lost_history, *found.problems])
            for chunk in found.chunks.finished:
                parts.copy(chunk, file)
            if found.chunks.current:
                parts.sources.append(
                    Source.of(found.current_kind, found.chunks.current.path, tail.from_file)
                )
            parts.sources.append(Source.of("buffers", None, tail.from_buffers))
            if salvage:
                parts.sources.append(Source.of("salvage", None, tail.salvaged))
            file.seek(0, os.SEEK_END)
            if (
                tail.from_file.events
                or tail.from_buffers.events
                or tail.salvaged.events
                or not file.tell()
            ):
                last_chunk.seek(0)
                shutil.copyfileobj(last_chunk, file)
        size = file.tell()
    return parts.dump(path, size, found.chunks.ignored, found)
