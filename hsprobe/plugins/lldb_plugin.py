"""`jvm` in lldb."""

from __future__ import annotations

import os
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import lldb

from hsprobe import _core
from hsprobe.commands import commands
from hsprobe.commands.runner import FOUND_ERROR, NO_ANSWER
from hsprobe.errors import Error, InputError
from hsprobe.plugins.debugger import HOTSPOT_SIGNALS, NO_TARGET, WAKEUP_SIGNAL, Debugger

ELF_CORE_TYPE = b"\x04\x00"


class Lldb(Debugger):
    def __init__(self, debugger: Any) -> None:
        super().__init__()
        self.debugger = debugger
        self.reply: Any = None
        self.diagnostics = ""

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

    def mapped_files(self) -> list[tuple[int, int, int, str]]:
        target = self.debugger.GetSelectedTarget()
        files = []
        for module in target.modules:
            path = module.GetPlatformFileSpec().fullpath
            for segment in module.sections:
                start = segment.GetLoadAddress(target)
                if start != lldb.LLDB_INVALID_ADDRESS and segment.GetName().startswith("PT_LOAD"):
                    files.append((start, start + segment.size, segment.GetFileOffset(), path))
        return files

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

    def write_diagnostic(self, text: str) -> None:
        self.diagnostics += text

    def serve(self, line: str, reply: Any) -> None:
        self.reply, self.diagnostics = reply, ""
        try:
            pass_signals_to_jvm(self.debugger.GetSelectedTarget())
            status = self.run_line(line)
            if status in (FOUND_ERROR, NO_ANSWER):
                reply.SetError(self.diagnostics.strip() or f"jvm: exit code {status}")
            elif self.diagnostics:
                reply.AppendWarning(self.diagnostics.strip())
        finally:
            self.reply = None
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
        return _core.vm_identity(_core.open_core(core)).pid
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
        pass_signals_to_jvm(context.GetTarget())
        thread, signals = context.GetThread(), context.GetProcess().GetUnixSignals()
        if thread.GetStopReason() != lldb.eStopReasonSignal:
            return True
        return bool(signals.GetShouldStop(thread.GetStopReasonDataAtIndex(0)))


class JvmCommand:
    def __init__(self, debugger: Any, _session: object) -> None:
        self._front_end = Lldb(debugger)

    def __call__(self, debugger: Any, line: str, _context: object, reply: Any) -> None:
        self._front_end.debugger = debugger
        self._front_end.serve(line, reply)

    def get_short_help(self) -> str:
        return "Read the HotSpot JVM in this core or process."

    def get_long_help(self) -> str:
        return self._front_end.grammar.overview(commands())


_handled: set[int] = set()


def install(debugger: Any) -> None:
    def tell(command: str) -> None:
        debugger.GetCommandInterpreter().HandleCommand(command, lldb.SBCommandReturnObject())

    tell(f"script import {__name__}")
    tell(f"command script add --class {__name__}.JvmCommand jvm")
    tell(f"target stop-hook add --python-class {__name__}.SignalHook")
    pass_signals_to_jvm(debugger.GetSelectedTarget())
