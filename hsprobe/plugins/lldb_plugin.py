"""`jvm` in lldb."""

from __future__ import annotations

import os
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import lldb

from hsprobe import _hooks
from hsprobe.commands import commands
from hsprobe.commands.parsing import COMMON
from hsprobe.commands.runner import FOUND_ERROR, NO_ANSWER
from hsprobe.errors import Error, InputError
from hsprobe.opening import open_core
from hsprobe.plugins import lldb_frames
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

ELF_CORE_TYPE = b"\x04\x00"


def tell(debugger: Any, command: str) -> str:
    reply = lldb.SBCommandReturnObject()
    debugger.GetCommandInterpreter().HandleCommand(command, reply)
    return reply.GetOutput() or ""


class Lldb(Debugger):
    def __init__(self, debugger: Any) -> None:
        super().__init__()
        self.debugger = debugger
        self.reply: Any = None
        self._sysroots: dict[int, str] = {}

    @property
    def process(self) -> Any:
        return self.debugger.GetSelectedTarget().GetProcess()

    def stop_identity(self) -> Hashable:
        process = self.process
        if not process.IsValid() or process.GetState() in (lldb.eStateExited, lldb.eStateDetached):
            raise InputError(NO_TARGET)
        if not lldb.SBDebugger.StateIsStoppedState(process.GetState()):
            raise InputError("the process is running. Stop it with `process interrupt`")
        return process.GetUniqueID(), process.GetStopID(True)

    def pid(self) -> int:
        return int(self.process.GetProcessID())

    def is_core(self) -> bool:
        return bool(self.process.GetPluginName() == "elf-core")

    def core_path(self) -> str | None:
        if not self.is_core():
            return None
        if hasattr(self.process, "GetCoreFile"):
            return str(self.process.GetCoreFile().fullpath)
        return self._mapped_core()

    def _mapped_core(self) -> str | None:
        """Older lldbs do not tell the core's name, but they have the file mapped."""
        with open("/proc/self/maps", errors="surrogateescape") as maps:
            paths = {line[line.index("/") : -1] for line in maps if "/" in line}
        fitting = [
            path for path in filter(is_core_file, paths) if pid_in(path) in (self.pid(), None)
        ]
        return fitting[0] if len(fitting) == 1 else None

    def is_local_process(self) -> bool:
        """lldb reaches local processes through a server too, so look at who traces that pid."""
        tracer = status_number(self.pid(), "TracerPid")
        return not self.is_core() and tracer != 0 and status_number(tracer, "PPid") == os.getpid()

    def read_memory(self, address: int, size: int) -> bytes | None:
        error = lldb.SBError()
        data = self.process.ReadMemory(address, size, error)
        return bytes(data) if error.Success() and data else None

    def mappings(self) -> list[Mapping]:
        target = self.debugger.GetSelectedTarget()
        mappings = []
        for module in target.modules:
            path = module.GetPlatformFileSpec().fullpath
            for segment in module.sections:
                start = segment.GetLoadAddress(target)
                if start != lldb.LLDB_INVALID_ADDRESS and segment.GetName().startswith("PT_LOAD"):
                    offset = segment.GetFileOffset()
                    mappings.append(Mapping(start, start + segment.size, 0, offset, path))
        regions, region = self.process.GetMemoryRegions(), lldb.SBMemoryRegionInfo()
        for index in range(regions.GetSize()):
            if regions.GetMemoryRegionAtIndex(index, region):
                modes = READ * region.IsReadable() + WRITE * region.IsWritable()
                modes += EXECUTE * region.IsExecutable()
                mappings.append(Mapping(region.GetRegionBase(), region.GetRegionEnd(), modes))
        return mappings

    def threads(self) -> Iterator[tuple[int, list[int]]]:
        for thread in self.process:
            frame = thread.GetFrameAtIndex(0)
            if frame.IsValid():
                names = ("flags" if name == "eflags" else name for name in REGISTERS)
                values = [frame.FindRegister(name).GetValueAsUnsigned() for name in names]
                yield thread.GetThreadID(), values

    def loaded_libjvm(self) -> str | None:
        module = self.debugger.GetSelectedTarget().FindModule(lldb.SBFileSpec("libjvm.so"))
        return str(module.GetFileSpec().fullpath) if module else None

    def sysroot(self) -> str:
        """Asked once for each process, as lldb keeps a transcript of every answer."""
        process = self.process.GetUniqueID()
        if process not in self._sysroots:
            found = re.search(r"^ *Sysroot: (.*)$", tell(self.debugger, "platform status"), re.M)
            self._sysroots[process] = found[1] if found else ""
        return self._sysroots[process]

    def evaluate(self, expression: str) -> int:
        with suppress(ValueError):
            return int(expression, 0)
        frame = self.process.GetSelectedThread().GetSelectedFrame()
        options = lldb.SBExpressionOptions()
        options.SetAllowJIT(False)  # nothing may run in the target
        value = frame.EvaluateExpression(f"(unsigned long long)({expression})", options)
        if value.GetError().Fail():
            cause = " ".join(str(value.GetError().GetCString()).split())
            raise InputError(f"cannot evaluate `{expression}`: {cause}")
        return int(value.GetValueAsUnsigned())

    def write(self, text: str) -> None:
        self.reply.write(text)

    def serve(self, line: str, reply: Any) -> None:
        self.reply = reply
        _hooks.was_interrupted = self.debugger.GetCommandInterpreter().WasInterrupted
        try:
            pass_signals_to_jvm(self.debugger.GetSelectedTarget())
            status, diagnostics = self.run_line(line)
            if status in (FOUND_ERROR, NO_ANSWER):
                reply.SetError(diagnostics)
            elif diagnostics:
                reply.AppendWarning(diagnostics)
        finally:
            self.reply = _hooks.was_interrupted = None
            if not self.is_core():
                self.forget_vm()  # lldb tells nobody of a `memory write`


def is_core_file(path: str) -> bool:
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                head = file.read(18)
            return head.startswith(b"\x7fELF") and head[16:] == ELF_CORE_TYPE
    return False


def pid_in(core: str) -> int | None:
    try:
        with open_core(core) as vm:
            return vm.identity.pid
    except Error:
        return None


def status_number(pid: int, key: str) -> int:
    with suppress(OSError), open(f"/proc/{pid}/status", errors="replace") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(f"{key}:"))
    return 0


def pass_signals_to_jvm(target: Any) -> None:
    """Once for each process, so that the user's own `process handle` stands."""
    process = target.GetProcess()
    if process.GetUniqueID() in _handled or not target.FindModule(lldb.SBFileSpec("libjvm.so")):
        return
    signals = process.GetUnixSignals()
    if signals.IsValid():
        _handled.add(process.GetUniqueID())
        for number in (*map(signals.GetSignalNumberFromName, HOTSPOT_SIGNALS), WAKEUP_SIGNAL):
            signals.SetShouldStop(number, False)
            signals.SetShouldNotify(number, False)
            signals.SetShouldSuppress(number, False)


class SignalHook:
    """A stop hook. If one of HotSpot's own signals caused the first stop, it lets the JVM go on."""

    def __init__(self, target: Any, _arguments: object, _session: object) -> None:
        pass

    def handle_stop(self, context: Any, _stream: object) -> bool:
        lldb_frames.forget(context.GetTarget())
        pass_signals_to_jvm(context.GetTarget())
        thread, signals = context.GetThread(), context.GetProcess().GetUnixSignals()
        if thread.GetStopReason() != lldb.eStopReasonSignal:
            return True
        return bool(signals.GetShouldStop(thread.GetStopReasonDataAtIndex(0)))


class Subcommand:
    """lldb completes the words of a container of commands, but not a Python command's arguments.
    So each command is one of lldb's own, which hands the whole line back to our grammar."""

    front_end: Lldb
    words: str
    summary: str

    def __init__(self, _debugger: Any, _session: object) -> None:
        pass

    def __call__(self, debugger: Any, line: str, _context: object, reply: Any) -> None:
        self.front_end.debugger = debugger
        self.front_end.serve(f"{self.words} {line}", reply)

    def get_short_help(self) -> str:
        return self.summary

    def get_long_help(self) -> str:
        grammar = self.front_end.grammar
        named = [command for command in commands() if command.name == self.words]
        return grammar.help(named[0]) if named else grammar.overview(commands())


_handled: set[int] = set()
subcommands = SimpleNamespace()  # lldb finds a command's class by name


def add_commands(debugger: Any, front_end: Lldb) -> None:
    summaries = {command.name: command.summary for command in commands()}
    summaries["help"] = "List the commands and their common options"
    summaries.update({each.names[-1]: f"Option: {each.settings['help']}" for each in COMMON})
    container = "command container add --overwrite --help"
    tell(debugger, f'{container} "Read the HotSpot JVM in this core or process." jvm')
    groups = {name.split()[0] for name in summaries if " " in name} - set(summaries)
    for group in groups:
        members = ", ".join(name.split()[1] for name in summaries if name.startswith(f"{group} "))
        tell(debugger, f'{container} "Followed by one of: {members}" jvm {group}')
    for words, summary in summaries.items():
        if " " in words and words.split()[0] not in groups:
            continue  # its first word is a command too, and passes the second on
        name = re.sub(r"\W", "_", words)
        settings = {"front_end": front_end, "words": words, "summary": summary}
        setattr(subcommands, name, type(name, (Subcommand,), settings))
        tell(debugger, f"command script add --class {__name__}.subcommands.{name} -- jvm {words}")


def install(debugger: Any) -> None:
    front_end = Lldb(debugger)
    tell(debugger, f"script import {__name__}")
    add_commands(debugger, front_end)
    lldb_frames.install(front_end)
    tell(debugger, f"target stop-hook add -P {__name__}.SignalHook")
    pass_signals_to_jvm(debugger.GetSelectedTarget())
