"""Crashes that the signal, the instruction and the address explain."""

from __future__ import annotations

import os

from hsprobe._typing import TYPE_CHECKING
from hsprobe.crash.records import Finding
from hsprobe.crash.scene import name_of, optional
from hsprobe.heap.owners import find_owners
from hsprobe.records import human_size
from hsprobe.stacks.roles import is_vm, module_of

if TYPE_CHECKING:
    from hsprobe.crash.scene import Scene
    from hsprobe.stacks.backtraces import MixedFrame

WORD, WIDEST_ACCESS, MOST_NAMED, SHORTEST_TEXT = 8, 64, 3, 6
INNERMOST, LARGE_FRAME = 16, 1 << 20
LOWEST_LIBRARY = 1 << 40
VERBS = {"read": "read", "write": "wrote to", "execute": "jumped to"}
ARCHIVES = (".jar", ".zip", ".war", ".jsa", "/modules")


def _verb(scene: Scene) -> str:
    fault = scene.ended.fault
    return VERBS.get((fault and fault.access) or "", "used")


def _large_frame(scene: Scene) -> tuple[MixedFrame, int] | None:
    """One of the innermost that takes half of the stack, or a megabyte."""
    frames = scene.frames[:INNERMOST]
    sizes = ((each, caller.sp - each.sp) for each, caller in zip(frames, frames[1:]) if each.native)
    least = min(LARGE_FRAME, (scene.ended.stack_size or 2 * LARGE_FRAME) // 2)
    return next((pair for pair in sizes if pair[1] >= least), None)


def stack_overflow(scene: Scene) -> Finding | None:
    ended = scene.ended
    if ended.cause != "stack overflow":
        return None
    size = f" of {human_size(ended.stack_size)}" if ended.stack_size else ""
    evidence = (f"{len(scene.frames)} frames had reached the guard pages of a stack{size}",)
    larger = "-Xss" if ended.is_java_thread else "the size that its creator gives the thread"
    large = _large_frame(scene)
    if large and not scene.recursion:
        frame, needed = large
        summary = f"Stack overflow: one frame of {name_of(frame)} takes {human_size(needed)}"
        why = f"that is more than was left of a stack{size}, as with alloca or a large local array"
        remedy = f"Allocate that memory with malloc, or raise {larger}"
        return Finding("stack overflow", summary, (why,), remedy, is_inferred=True)
    if not scene.recursion:
        summary = f"Stack overflow: {scene.culprit} needs more stack than was left"
        return Finding("stack overflow", summary, evidence, f"Raise {larger}", is_inferred=True)
    names = " and ".join(map(name_of, scene.recursion[:MOST_NAMED]))
    summary = f"Stack overflow: {names} recursed until the stack ran out"
    remedy = f"Bound the recursion. If it is merely deep, raise {larger}"
    return Finding("stack overflow", summary, evidence, remedy, is_inferred=True)


def mapped_file(scene: Scene) -> Finding | None:
    ended, fault = scene.ended, scene.ended.fault
    if (ended.signal, ended.signal_code) != ("SIGBUS", "BUS_ADRERR") or not fault or not fault.file:
        return None
    path, name = fault.file, os.path.basename(fault.file)
    summary = f"The mapped file {name} shrank, and {scene.culprit} {_verb(scene)} it past its end"
    remedy = "Find what truncates the file. If nothing does, look for a full or failing disk"
    if "/hsperfdata_" in path:
        summary = f"The VM's counters file {path} was truncated, or its disk is full"
        remedy = "Make room there, or run with -XX:+PerfDisableSharedMem"
    elif path.endswith(ARCHIVES) or ".so" in name:
        summary = f"{name} was overwritten or truncated while the VM had it mapped"
        remedy = "Replace it by renaming a new file over it, never by copying onto it"
    elif fault.access == "write":
        summary = (
            f"The mapped file {name} shrank or its disk is full, and {scene.culprit} wrote to it"
        )
    return Finding("mapped file", summary, (), remedy, is_inferred=True)


def signal_handler(scene: Scene) -> Finding | None:
    """Java code faults on purpose, for null checks, safepoints and stack banging."""
    ended, top = scene.ended, scene.top
    if not ended.fault or ended.signal not in ("SIGSEGV", "SIGFPE") or not top or top.native:
        return None
    above = [each for each in scene.all_frames[: ended.reporting_frames] if each.kind != "signal"]
    if any(map(is_vm, above)) or top.kind == "signal" or ended.cause == "bad jump":
        return None
    handler = next(
        (each for each in reversed(above) if not module_of(each).startswith("libc.")), None
    )
    summary = f"Native code reset or blocked the VM's {ended.signal} handler"
    if handler:
        summary = f"{name_of(handler)} replaced the VM's {ended.signal} handler"
    return Finding(
        "signal handler",
        f"{summary}, so a fault that Java code lives through was fatal",
        ("the VM checks for null and for safepoints by letting Java code fault",),
        "Preload the JDK's libjsig.so, or keep the library from installing its handler",
        is_inferred=True,
        command="libraries",
    )


def instruction(scene: Scene) -> Finding | None:
    ended, fault, culprit = scene.ended, scene.ended.fault, scene.culprit
    if not fault:
        return None
    if ended.signal_code in ("BUS_MCEERR_AR", "BUS_MCEERR_AO"):
        return Finding("hardware", "The machine's memory failed", (), "Look in the kernel's log")
    if ended.signal == "SIGSYS":
        summary = f"{culprit} made a system call that a seccomp filter forbids"
        return Finding("system call", summary, (), "The kernel's audit log has its number")
    if ended.signal_code == "FPE_INTDIV":
        summary = f"{culprit} divided an integer by zero, or the lowest one by -1"
        return Finding("arithmetic", summary)
    if ended.signal == "SIGFPE":
        summary = f"{culprit} raised a floating-point exception that native code had unmasked"
        return Finding("arithmetic", summary)
    if ended.signal == "SIGTRAP" or (fault.instruction == "trap" and ended.fault_address is None):
        why = "compilers put one at a failed check, and where a function ends without its `return`"
        return Finding("trap", f"{culprit} reached a trap instruction", (why,))
    if ended.signal != "SIGILL":
        return None
    needs = f" ({fault.instruction})" if fault.instruction else ""
    summary = f"{culprit} used an instruction that this CPU lacks{needs}"
    remedy = "Use a build for this CPU, made without -march=native"
    if not scene.library_frame:
        remedy = "If the process moved between hosts, restrict the VM with -XX:UseAVX"
    return Finding("illegal instruction", summary, (), remedy, is_inferred=True)


def _is_text(pointer: int) -> bool:
    characters = pointer.to_bytes(WORD, "little").rstrip(b"\0")
    return len(characters) >= SHORTEST_TEXT and all(32 <= each < 127 for each in characters)


def bad_jump(scene: Scene) -> Finding | None:
    fault, address = scene.ended.fault, scene.ended.fault_address
    if not fault or fault.access != "execute" or address is None:
        return None
    if fault.null_offset is not None:
        return Finding("bad jump", f"{scene.culprit} called a null function pointer")
    if (
        fault.is_canonical
        and not fault.is_mapped
        and address >= LOWEST_LIBRARY
        and not _is_text(address)
    ):
        return Finding(
            "unloaded library",
            "Code was called, or still ran, after its library had been unloaded",
            ("the address is among the libraries', and nothing is mapped there any more",),
            "Before dlclose, or before its class loader goes, a library must end its threads and "
            "remove its callbacks and thread-local destructors. Or link it with -z nodelete",
            is_inferred=True,
            command="events",
        )
    how = "that text had overwritten" if _is_text(address) else "that leads to no code"
    summary = f"{scene.culprit} used a function pointer or a return address {how}"
    return Finding("bad jump", summary, is_inferred=_is_text(address))


def _what_lies_at(scene: Scene, address: int) -> tuple[str, ...]:
    found = optional(lambda: find_owners(scene.context, address))
    owners = [each for each in (found.owners if found else ()) if each.kind != "mapping"]
    return tuple(f"the address is in: {each.kind}, {each.description}" for each in owners[:1])


def _action(scene: Scene) -> str:
    """Such as "parse in libx.so called strlen, which read"."""
    top, called = scene.top, scene.ended.runtime_function
    if scene.is_raw_access and not called:
        native = scene.ended.java_frame and scene.ended.java_frame.java
        is_unsafe = native and native.method.class_name.endswith(".Unsafe")
        called = f"Unsafe.{native.method.name}" if native and is_unsafe else None
    if not called and top and top.native and top is not scene.blamed:
        called = name_of(top)
    through = f" called {called}, which" if called else ""
    return f"{scene.culprit}{through} {_verb(scene)}"


def bad_address(scene: Scene) -> Finding | None:
    """The last resort for a fault."""
    ended, fault, address = scene.ended, scene.ended.fault, scene.ended.fault_address
    if not fault:
        return None
    acted = _action(scene)
    if address is None:
        return Finding("bad pointer", f"{scene.culprit} used an address that the CPU refuses")
    if fault.null_offset is not None:
        return Finding("null pointer", f"{acted} a null pointer")
    if not fault.is_canonical or (not fault.is_mapped and _is_text(fault.base or address)):
        is_text = _is_text(fault.base or address)
        what = "a pointer that text had overwritten" if is_text else "a pointer that is garbage"
        why = "as after a buffer overflow, or in memory that was freed or never initialized"
        return Finding("bad pointer", f"{acted} {what}", (why,), is_inferred=is_text)
    if ended.signal_code == "SI_KERNEL" and fault.is_mapped:
        summary = f"{scene.culprit} used a vector instruction on memory that is not aligned for it"
        return Finding("misaligned access", summary, is_inferred=True)
    there = _what_lies_at(scene, address) if fault.is_mapped else ()
    if fault.is_read_only and fault.access != "read":
        return Finding("read-only memory", f"{acted} read-only memory", there)
    start, end = fault.preceding_mapping or (0, 0)
    if end and address - end < WIDEST_ACCESS:
        size = human_size(end - start)
        edge = (
            f"the address is {address - end} bytes past the end of {size} of memory at {start:#x}"
        )
        summary = f"{acted} memory past the end of a buffer"
        return Finding("overrun", summary, (edge,), is_inferred=True)
    if fault.is_mapped:
        return Finding("bad pointer", f"{acted} protected memory", there)
    return Finding("bad pointer", f"{acted} memory that had been freed, or was never there")
