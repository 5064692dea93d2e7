"""A recording from the repository alone, as a JVM that was killed leaves it."""

from __future__ import annotations

import os
from collections.abc import Sequence

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import InputError
from hsprobe.files import output_file
from hsprobe.jfr.recovery import Dump, Parts, refuse_to_replace
from hsprobe.jfr.repository import HEADER, Chunk, Ignored, given_files, read_chunks
from hsprobe.records import unwarned

if TYPE_CHECKING:
    from hsprobe.files import StrPath


def _refuse_several_vms(chunks: Sequence[Chunk]) -> None:
    """Chunks that touch are one JVM's, whatever its clock has drifted."""
    firsts = [chunks[0]]
    for before, chunk in zip(chunks, chunks[1:]):
        if before.clock and chunk.clock:
            same = before.end_nanos == chunk.start_nanos
            same |= before.clock.may_be_of_the_same_vm(chunk.clock) and before.end_nanos is not None
        else:
            same = os.path.dirname(before.path) == os.path.dirname(chunk.path)
        if not same:
            firsts.append(chunk)
    if len(firsts) > 1:
        folders = list(dict.fromkeys(os.path.dirname(chunk.path) for chunk in firsts))
        places = folders if len(folders) > 1 else [chunk.path for chunk in firsts]
        raise InputError(
            f"the chunks are of several JVMs. Give one of these: {', '.join(places[:20])}"
        )


def _chunks_in(paths: Sequence[str]) -> tuple[list[Chunk], list[Ignored]]:
    """Oldest first. Of two copies of a chunk, the longer."""
    found = [each for path in paths for each in read_chunks(path, None)]
    chunks = sorted((each for each in found if isinstance(each, Chunk)), key=lambda each: each.size)
    dated = {chunk.start_nanos: chunk for chunk in chunks if chunk.start_nanos is not None}
    undated = [chunk for chunk in chunks if chunk.start_nanos is None]
    ignored = [each for each in found if isinstance(each, Ignored)]
    return [*(dated[start] for start in sorted(dated)), *undated], ignored


def write_repository(path: str, repository: Sequence[StrPath], force: bool) -> Dump:
    paths = [each for place in repository for each in given_files(os.fspath(place))]
    chunks, ignored = _chunks_in(list(dict.fromkeys(paths)))
    if not chunks:
        why = f": {ignored[0].path} is none, as {ignored[0].reason}" if ignored else ""
        raise InputError(f"--repository holds no JFR chunk{why}")
    _refuse_several_vms(chunks)
    refuse_to_replace(path, paths)
    parts = Parts()
    with output_file(path, force=force) as file:
        previous = None
        for chunk in chunks:
            if chunk.end_nanos is not None:
                parts.copy(chunk, file)
                previous = chunk
            elif chunk.size > HEADER.size:
                before, name = previous.read() if previous else b"", os.fsencode(chunk.path)
                with unwarned():
                    copy = _core.jfr_finish_chunk(chunk.read(), before, name, file.fileno())
                parts.add("open chunk", chunk.path, copy)
        size = file.seek(0, os.SEEK_END)
        if not size:
            why = parts.problems[0].cause if parts.problems else "the JVM had flushed none"
            raise InputError(f"no event can be read from {chunks[-1].path}: {why}")
    return parts.dump(path, size, ignored)
