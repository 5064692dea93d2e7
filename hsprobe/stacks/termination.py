"""What ended the process: `vm.stacks.termination()`."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING, Any
from hsprobe.records import Address, Problem, Result
from hsprobe.runtime import signal_name
from hsprobe.stacks.roles import CXX_RUNTIME, VM_REPORTING, function_of, is_vm, leading_runtime
from hsprobe.stacks.signals import code_name

if TYPE_CHECKING:
    from hsprobe.stacks.backtraces import Backtrace, MixedFrame

JNI_FATAL_ERRORS = ("jni_FatalError", "checked_jni_", "jniCheck::", "ReportJNIFatalError")
FRAMES_OF_AN_ABORT, FRAMES_OF_A_REPORT = 8, 64
NULL_REACH = 64 << 10  # Linux maps nothing below this, unless vm.mmap_min_addr is lowered
WRITABLE, READABLE = 2, 4  # as ELF's PF_W and PF_R
CPU_VARIANTS = ("sse", "ssse", "avx", "evex", "erms")
PURE_VIRTUAL = "pure virtual method called"


@dataclass(frozen=True)
class Fault:
    """What the CPU was doing, and what lies at `Termination.fault_address`."""

    access: str | None  # "read", "write" or "execute"; None if nothing tells
    instruction: str | None  # "trap", "division", or the extension that it needs
    base_register: str | None  # that the address counts from
    base: Address | None  # its value
    null_offset: int | None  # if the address is null plus or minus so much
    is_canonical: bool  # the CPU can have memory there at all
    is_mapped: bool
    is_read_only: bool
    file: str | None  # that is mapped there
    file_offset: int | None
    preceding_mapping: tuple[Address, Address] | None  # it ends where the address's page begins


@dataclass(frozen=True)
class Termination(Result):
    """`cause` is one of these, or None if the process had not ended or nothing tells:

    "sent"            another process, or the kernel, sent the signal
    "glibc"           one of glibc's checks failed, or an `assert`
    "terminate"       C++ called std::terminate
    "jni"             native code called FatalError, or failed a check of -Xcheck:jni
    "abort"           any other call of abort(), such as the VM's after a failed check
    "stack overflow"  in native code
    "bad jump"        a call, jump or return to an address that holds no code
    "fault"           any other fault
    "signal"          any other signal that the process sent to itself
    """

    ended_by: str | None  # "itself" or "outside"
    cause: str | None
    is_inferred: bool  # the cause is read from where the stack pointer was
    signal: str | None  # the first; the VM's report of a fault ends in a SIGABRT
    sender_pid: int | None  # 0 for a process outside its pid namespace
    sender_uid: int | None
    fault_address: Address | None
    fault_place: str | None  # what lies at that address
    message: str | None  # glibc's, or the C++ runtime's, or the exception's what(), or JNI's
    exception: str | None  # the C++ type
    thread: str | None
    os_id: int | None
    is_java_thread: bool
    runtime_function: str | None  # of the C or C++ library, that `frame` had called
    frame: MixedFrame | None  # the innermost that is neither theirs nor at a bad address
    java_frame: MixedFrame | None  # the innermost of Java
    signal_code: str | None = None  # such as "SEGV_MAPERR"
    fault: Fault | None = None
    reporting_frames: int = 0  # at the top of the thread's stack, which only report the error
    stack_size: int | None = None  # of a thread that the VM knows
    pending_exception: str | None = None  # the class of one that it took into a JNI function

    @property
    def who(self) -> str:
        """The crashed thread, for a sentence."""
        if self.thread is not None:
            return f'thread "{self.thread}"'
        return f"thread {self.os_id}" + ("" if self.is_java_thread else " (not a Java thread)")

    @property
    def signal_text(self) -> str:
        """Such as "SIGSEGV (SEGV_MAPERR)"."""
        return f"{self.signal} ({self.signal_code})" if self.signal_code else str(self.signal)

    def __str__(self) -> str:
        if self.cause == "sent":
            return f"killed from outside: {self._sender} sent {self.signal}"
        if self.cause is None:
            return "it had not ended" if self.signal is None else f"signal {self.signal}"
        said = f": {self.message}" if self.message else ""
        thrown = f" for an uncaught {self.exception}" if self.exception else ""
        within = f" in {self.runtime_function}" if self.runtime_function else ""
        at = "" if self.fault_address is None else f" at address {self.fault_address:#x}"
        # malloc's messages begin with the function, and assert's name the check.
        is_named = self.message and self.message.startswith(f"{self.runtime_function}(")
        checker = "" if is_named or self.runtime_function == "__assert_fail" else within
        place = f", {self.fault_place}" if self.fault_place else ""
        signal = self.signal_text
        access = {"read": " reading", "write": " writing", "execute": " jumping to"}.get(
            (self.fault and self.fault.access) or "", ""
        )
        touched = at.replace(" at", access, 1) if access else at
        return {
            "glibc": f"glibc aborted{checker}{said}",
            "terminate": f"C++ called std::terminate{thrown}{said}",
            "jni": "JNI reported a fatal error in native code"
            + (said or "; its message went to stdout"),
            "abort": "abort() was called",
            "stack overflow": f"stack overflow, inferred from {signal} at the stack's end",
            "bad jump": f"{signal}: there is no code{at}{place}",
            "fault": f"{signal}{within}{touched}{place}",
            "signal": f"the process sent {self.signal} to itself",
        }[self.cause]

    @property
    def _sender(self) -> str:
        if self.sender_pid is None:
            return "the kernel"
        if self.sender_pid == 0:
            return "a process outside its pid namespace"
        return f"process {self.sender_pid} (uid {self.sender_uid})"


def _abort_cause(frames: Sequence[MixedFrame], found: dict[str, Any]) -> str | None:
    """Pid 1 of a container ignores its own SIGABRT, and then abort() goes on to fault."""
    names = [function_of(frame) for frame in leading_runtime(frames)]
    if found["abort_message"] and ("abort" in names or not found["is_fault"]):
        return "glibc"
    if "abort" not in names:
        return None
    if any(name.startswith(CXX_RUNTIME) for name in names):
        return "terminate"
    callers = frames[len(names) : len(names) + FRAMES_OF_AN_ABORT]
    if any(function_of(frame).startswith(JNI_FATAL_ERRORS) for frame in callers):
        return "jni"
    return "abort"


def _cause(frames: Sequence[MixedFrame], found: dict[str, Any]) -> str | None:
    if found["ended_by"] != "itself":
        return "sent" if found["ended_by"] else None
    if found["is_stack_overflow"]:
        return "stack overflow"
    if found["is_bad_jump"]:
        return "bad jump"
    return _abort_cause(frames, found) or ("fault" if found["is_fault"] else "signal")


def _null_offset(found: dict[str, Any]) -> int | None:
    signed = (found["fault_address"] + (1 << 63)) % (1 << 64) - (1 << 63)
    is_null = abs(signed) < NULL_REACH or (found["base_name"] and found["base"] == 0)
    return signed if found["has_address"] and is_null and not found["is_mapped"] else None


def _fault(found: dict[str, Any]) -> Fault:
    preceding = (Address(found["preceding_start"]), Address(found["preceding_end"]))
    return Fault(
        access=found["access"],
        instruction=found["instruction"],
        base_register=found["base_name"],
        base=Address(found["base"]) if found["base_name"] else None,
        null_offset=_null_offset(found),
        is_canonical=found["is_canonical"] or not found["has_address"],
        is_mapped=found["is_mapped"],
        is_read_only=found["permissions"] & (READABLE | WRITABLE) == READABLE,
        file=found["fault_file"],
        file_offset=found["fault_offset"] if found["fault_file"] else None,
        preceding_mapping=preceding if preceding[1] else None,
    )


def _fault_place(signal: str | None, code: str | None, fault: Fault) -> str:
    if fault.file:
        place = f"offset {fault.file_offset:#x} of {fault.file}"
        if signal == "SIGBUS" and code == "BUS_ADRERR":
            return f"{place}, which has shrunk or whose disk failed or is full"
        return place + ", which is mapped read-only" * (
            fault.is_read_only and code == "SEGV_ACCERR"
        )
    if fault.null_offset is not None:
        return f"which is null{fault.null_offset:+#x}".removesuffix("+0x0")
    if not fault.is_canonical:
        return "which no memory can have"
    if not fault.is_mapped:
        return "which is not mapped"
    return "whose mapping forbids that access" if code == "SEGV_ACCERR" else "which is mapped"


def _count_reporting(frames: Sequence[MixedFrame], first: int) -> int:
    """Past the first signal's frame only if the VM had raised an error of its own before that."""
    for at in reversed(range(first, min(len(frames), first + FRAMES_OF_A_REPORT))):
        if is_vm(frames[at]) and function_of(frames[at]).startswith(VM_REPORTING):
            return at + 1
    return first


def _plain_name(function: str) -> str:
    """glibc exports one function under several names."""
    name = function.removeprefix("__libc_")
    # A string function has a variant for each CPU, which only a debug file names.
    stem, _, variant = name[2:].partition("_")
    if name[:2] == "__" and stem.isalpha() and variant.startswith(CPU_VARIANTS):
        return stem
    return {"cfree": "free", "gsignal": "raise"}.get(name, name)


def from_evidence(
    *, problems: tuple[Problem, ...], thread: Backtrace | None, **found: Any
) -> Termination:
    reporting = _count_reporting(thread.frames, found["first_frame"]) if thread else 0
    frames = thread.frames[reporting:] if thread else ()
    signal = signal_name(found["signal"]) if found["signal"] else None
    code = code_name(signal, found["code"]) if signal and found["has_code"] else None
    fault = _fault(found) if found["is_fault"] else None
    cause = _cause(frames, found)
    if reporting > found["first_frame"]:  # a fault in the report of an error is not the error
        cause, signal, code, fault = "abort", "SIGABRT", None, None
    runtime = leading_runtime(frames)
    callers = list(frames[1:] if cause == "bad jump" else frames[len(runtime) :])
    while cause == "jni" and callers and is_vm(callers[0]):
        del callers[0]
    message, exception = found["abort_message"] if cause == "glibc" else None, None
    if cause == "terminate" and any(function_of(each) == "__cxa_pure_virtual" for each in runtime):
        message = PURE_VIRTUAL
    elif cause == "terminate":
        message, exception = found["exception_message"], found["exception_type"]
    elif cause == "jni":
        message = found["jni_message"]
    address = found["fault_address"] if fault and found["has_address"] else None
    return Termination(
        problems,
        ended_by=found["ended_by"],
        cause=cause,
        is_inferred=cause == "stack overflow",
        signal=signal,
        sender_pid=found["sender_pid"],
        sender_uid=found["sender_uid"],
        fault_address=None if address is None else Address(address),
        fault_place=_fault_place(signal, code, fault) if fault and address is not None else None,
        message=message,
        exception=exception,
        thread=thread.name if thread else None,
        os_id=thread.os_id if thread else None,
        is_java_thread=bool(thread and thread.is_java_thread),
        runtime_function=_plain_name(function_of(runtime[-1])) or None
        if runtime and callers
        else None,
        frame=next(iter(callers), None),
        java_frame=next((frame for frame in frames if frame.java), None),
        signal_code=code,
        fault=fault,
        reporting_frames=reporting,
        stack_size=found["stack_size"] or None,
        pending_exception=found["pending_exception"],
    )
