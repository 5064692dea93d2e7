"""A compilation in progress, saved so that a debug build of the JDK can repeat it."""

from __future__ import annotations

import os

from hsprobe import _core
from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING
from hsprobe.classes.dump import Places, write_jar
from hsprobe.errors import InputError
from hsprobe.files import StrPath, output_file
from hsprobe.records import Problem, Result

if TYPE_CHECKING:
    from hsprobe.classes.records import ClassFiles
    from hsprobe.stacks.records import CompileTask


@dataclass(frozen=True)
class RawReplay:
    problems: tuple[Problem, ...]
    task: CompileTask
    thread_name: str | None
    is_crashed: bool
    text: str
    methods: int
    profiles: int
    inlined: int
    used_classes: memoryview
    classes: ClassFiles


@dataclass(frozen=True)
class Replay(Result):
    path: str
    jar: str  # of every loaded class that is not the JDK's
    task: CompileTask
    thread_name: str | None
    is_crashed: bool
    methods: int  # that the compiler had looked at
    profiles: int
    inlined: int  # as far as C2 had come; C1 keeps no record
    classes: int  # in the jar


def write_replay(
    session: _core.Session, path: StrPath, compile_id: int | None, force: bool
) -> Replay:
    path = os.fspath(path)
    jar_path = f"{os.path.splitext(path)[0]}.jar"
    if jar_path == path:
        raise InputError(f"{path} would be the jar's name too. Give one such as replay.log")
    with output_file(path, force=force) as file, output_file(jar_path, force=force) as jar:
        raw = _core.replay_data(session, compile_id or 0)
        file.write(raw.text.encode())
        file.flush()
        # Of two classes with one name, the compiler's must be the one on the class path.
        used = set(raw.used_classes)
        classes = sorted(raw.classes, key=lambda each: each.address not in used)
        write_jar(jar, Places().assign(classes))
    counts = raw.methods, raw.profiles, raw.inlined, len(classes)
    return Replay(raw.problems, path, jar_path, raw.task, raw.thread_name, raw.is_crashed, *counts)
