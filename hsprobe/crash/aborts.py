"""Crashes that the process chose: a check of glibc's, of the C++ runtime's or of JNI's failed."""

from __future__ import annotations

import re

from hsprobe._typing import TYPE_CHECKING
from hsprobe.crash.records import Finding
from hsprobe.crash.scene import optional
from hsprobe.malloc import Malloc
from hsprobe.stacks.roles import RUST_PANIC, function_of
from hsprobe.stacks.termination import PURE_VIRTUAL

if TYPE_CHECKING:
    from hsprobe.crash.scene import Scene
    from hsprobe.stacks.termination import Termination

MALLOC_FUNCTIONS = ("malloc", "calloc", "realloc", "posix_memalign", "operator new")
FREE_FUNCTIONS = ("free", "operator delete")
# malloc/malloc.c's words for a header or a list that has been overwritten.
HEAP_DAMAGE = re.compile(
    r"corrupt|invalid (next |old |chunk )?size|unaligned|mismatching|sysmalloc"
)
FIND_THE_WRITER = (
    "Run with LD_PRELOAD=libc_malloc_debug.so.0 MALLOC_CHECK_=3, or build the JNI libraries with "
    "AddressSanitizer, to stop nearer to the write"
)


def is_heap_damage(ended: Termination) -> bool:
    if ended.cause == "glibc":
        message = ended.message or ""
        is_mallocs = "Assertion" not in message or "malloc" in message
        return bool(is_mallocs and HEAP_DAMAGE.search(message)) and "double free" not in message
    return ended.cause == "fault" and (ended.runtime_function or "").startswith(MALLOC_FUNCTIONS)


def heap_damage(scene: Scene) -> Finding | None:
    if not is_heap_damage(scene.ended):
        return None
    audit = optional(Malloc(scene.context).audit)
    damage = [str(each) for each in (audit.faults if audit else ()) if not each.why_transient]
    return Finding(
        "malloc heap damage",
        "Native code had overrun a malloc block or written to a freed one, which damaged the heap",
        (f"{scene.culprit} ran into the damage, and need not have done it", *damage[:1]),
        FIND_THE_WRITER,
        is_inferred=scene.ended.cause == "fault",
        command="check",
    )


def glibc(scene: Scene) -> Finding | None:
    ended, culprit = scene.ended, scene.culprit
    message = ended.message or ""
    if ended.cause == "fault" and (ended.runtime_function or "").startswith(FREE_FUNCTIONS):
        summary = f"{culprit} freed a bad pointer, or a block whose header had been overwritten"
        return Finding("invalid free", summary, (), FIND_THE_WRITER, is_inferred=True)
    if ended.cause != "glibc":
        return None
    if "double free or corruption" in message:
        summary = f"{culprit} freed a block twice, or one next to overwritten memory"
        return Finding("double free", summary, (), FIND_THE_WRITER, command="check")
    if "double free" in message:
        return Finding("double free", f"Double free: {culprit} freed a block that was already free")
    if "invalid pointer" in message:
        summary = f"{culprit} freed a pointer that malloc had not returned, or whose header is lost"
        return Finding("invalid free", summary)
    if "stack smashing" in message:
        return Finding("buffer overflow", f"{culprit} overran a buffer on its stack")
    if "buffer overflow" in message:
        summary = f"{culprit} was about to overrun a buffer, and _FORTIFY_SOURCE stopped it"
        return Finding("buffer overflow", summary)
    if "ssertion" in message:
        return Finding("assertion", f"An assertion failed in or under {culprit}")
    return Finding("abort", f"glibc aborted the process in a call from {culprit}")


def terminate(scene: Scene) -> Finding | None:
    ended, culprit = scene.ended, scene.culprit
    if ended.cause != "terminate":
        return None
    if ended.exception:
        summary = f"Nothing caught the C++ exception {ended.exception} from {culprit}"
        if ended.exception == "std::bad_alloc":
            summary += ": native memory ran out, or the size was absurd"
        remedy = "Catch it in the library: a C++ exception cannot pass through Java frames"
        return Finding("uncaught exception", summary, (), remedy)
    if ended.message == PURE_VIRTUAL:
        summary = (
            f"{culprit} made a pure virtual call, on an object that was destroyed or not yet built"
        )
        return Finding("pure virtual call", summary)
    causes = "with no exception: as when a std::thread is destroyed before it is joined"
    return Finding("abort", f"{culprit} called std::terminate", (causes,))


def jni_fatal_error(scene: Scene) -> Finding | None:
    if scene.ended.cause != "jni":
        return None
    called = (scene.vm_interface or "").partition("jni_")[2]
    what = "called JNI's FatalError"
    if called not in ("FatalError", ""):
        what = f"misused JNI's {called}, and -Xcheck:jni ended the VM"
    return Finding("JNI fatal error", f"{scene.culprit} {what}")


def abort(scene: Scene) -> Finding | None:
    ended = scene.ended
    if ended.cause not in ("abort", "signal"):
        return None
    if any(function_of(frame).startswith(RUST_PANIC) for frame in scene.native_frames):
        what = "panicked, and Rust aborted the process"
    else:
        what = "called abort()" if ended.cause == "abort" else f"sent {ended.signal} to the process"
    return Finding("abort", f"{scene.culprit} {what}", (), "Its reason, if any, went to stderr")
