"""`jvm` in gdb."""

from __future__ import annotations

import os
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import cache

import gdb

from hsprobe.commands import commands
from hsprobe.commands.runner import FOUND_ERROR, NO_ANSWER
from hsprobe.errors import InputError
from hsprobe.plugins import gdb_frames
from hsprobe.plugins.debugger import (
    EXECUTE,
    HOTSPOT_SIGNALS,
    NO_TARGET,
    READ,
    REGISTERS,
    WAKEUP_SIGNAL,
    WRITE,
    Debugger,
    Mapping,
)

MAPPING = re.compile(
    r"^ *(0x\w+) +(0x\w+) +0x\w+ +(0x\w+) *([-r][-w][-x][ps])? *(/.*?)?(?:\[.*\])? *$", re.M
)
CORE_FILE = re.compile(r"^Local core dump file:\n\s*`(.*)',\s+file type", re.M)


def ask(command: str) -> str:
    try:
        return gdb.execute(command, to_string=True)
    except gdb.error as error:
        raise InputError(f"gdb's `{command}` failed: {error}") from None


def connection_type() -> str | None:
    connection = gdb.selected_inferior().connection
    return connection.type if connection else None


def encodable(text: str) -> str:
    return text.encode(gdb.host_charset(), "backslashreplace").decode(gdb.host_charset())


def is_libjvm(path: str | None) -> bool:
    return os.path.basename(path or "") == "libjvm.so"


def register(frame: gdb.Frame, name: str) -> int:
    try:
        return int(frame.read_register(name))
    except ValueError:  # a remote stub need not have it
        return 0


class Gdb(Debugger):
    def stop_identity(self) -> Hashable:
        inferior = gdb.selected_inferior()
        if not inferior.connection or not inferior.threads():
            raise InputError(NO_TARGET)
        if any(thread.is_running() for thread in inferior.threads()):
            raise InputError("the process is running. Stop all its threads with `interrupt -a`")
        return inferior.num, inferior.pid, inferior.connection.num

    def pid(self) -> int:
        return gdb.selected_inferior().pid

    def core_path(self) -> str | None:
        found = connection_type() == "core" and CORE_FILE.search(ask("info target"))
        return found[1] if found else None

    def is_local_process(self) -> bool:
        return connection_type() == "native"

    def read_memory(self, address: int, size: int) -> bytes | None:
        try:
            return bytes(gdb.selected_inferior().read_memory(address, size))
        except gdb.error:
            return None

    def mappings(self) -> list[Mapping]:
        mappings = []
        for start, end, offset, modes, path in MAPPING.findall(ask("info proc mappings")):
            bits = zip((READ, WRITE, EXECUTE), modes or "rwx")
            memory = Mapping(
                int(start, 16), int(end, 16), sum(n for n, mode in bits if mode != "-")
            )
            mappings.append(memory)
            if path:
                mappings.append(memory._replace(file_offset=int(offset, 16), path=path))
        return mappings

    def threads(self) -> Iterator[tuple[int, list[int]]]:
        try:
            selected, frame = gdb.selected_thread(), gdb.selected_frame()
        except gdb.error:
            return
        try:
            for thread in reversed(gdb.selected_inferior().threads()):
                with suppress(gdb.error):
                    thread.switch()
                    newest = gdb.newest_frame()
                    yield thread.ptid[1], [register(newest, name) for name in REGISTERS]
        finally:
            with suppress(gdb.error):
                selected.switch()
                frame.select()

    def loaded_libjvm(self) -> str | None:
        return next(filter(is_libjvm, (objfile.filename for objfile in gdb.objfiles())), None)

    def sysroot(self) -> str:
        return str(gdb.parameter("sysroot")).removeprefix("target:")

    def debug_dirs(self) -> list[str]:
        return str(gdb.parameter("debug-file-directory")).split(os.pathsep)

    def evaluate(self, expression: str) -> int:
        try:
            value = gdb.parse_and_eval(expression)
            return int(value.cast(gdb.lookup_type("unsigned long long")))
        except gdb.error as error:
            raise InputError(f"cannot evaluate `{expression}`: {error}") from None

    def write(self, text: str) -> None:
        gdb.write(encodable(text))


class JvmCommand(gdb.Command):
    def __init__(self, front_end: Gdb) -> None:
        overview = front_end.grammar.overview(commands())
        self.__doc__ = f"Read the HotSpot JVM in this core or process.\n{overview}"
        super().__init__("jvm", gdb.COMMAND_DATA)
        self._front_end = front_end

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        status, diagnostics = self._front_end.run_line(argument)
        gdb.set_convenience_variable("jvm_status", status)
        if status in (FOUND_ERROR, NO_ANSWER):
            raise gdb.GdbError(encodable(diagnostics))  # stops a script, as gdb's own do
        if diagnostics:
            gdb.write(encodable(diagnostics) + "\n", gdb.STDERR)

    def complete(self, text: str, word: str | None) -> list[str] | int:
        *before, partial = re.split(r"\s+", text.lstrip())
        choices = self._front_end.grammar.complete(before, partial)
        # gdb breaks words at a dash too, and wants back only the part after the last break.
        return [choice[len(partial) - len(word or "") :] for choice in choices] or (
            gdb.COMPLETE_FILENAME if before and not partial.startswith("-") else []
        )


def pass_signals_to_jvm(objfile: gdb.Objfile) -> None:
    live = connection_type() not in (None, "core")
    if live and is_libjvm(objfile.filename):
        ask(f"handle {' '.join(HOTSPOT_SIGNALS)} SIG{WAKEUP_SIGNAL} nostop noprint pass")


@cache
def install() -> Gdb:
    front_end = Gdb()
    JvmCommand(front_end)
    gdb_frames.install(front_end)
    events = gdb.events
    written = (events.memory_changed, events.register_changed, events.inferior_call)
    for changed in (events.cont, events.exited, events.clear_objfiles, *written):
        changed.connect(lambda _: front_end.forget_vm())
    events.new_objfile.connect(lambda event: pass_signals_to_jvm(event.new_objfile))
    for objfile in gdb.objfiles():
        pass_signals_to_jvm(objfile)
    return front_end
