"""Crashes in the VM's own code or in what it generated, which others often bring about."""

from __future__ import annotations

import os

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING
from hsprobe.crash.records import Finding
from hsprobe.crash.scene import optional
from hsprobe.heap import Heap
from hsprobe.stacks.roles import is_vm

if TYPE_CHECKING:
    from hsprobe.crash.scene import Scene
    from hsprobe.stacks.records import CompileTask

CHECK_JNI = "Run with -Xcheck:jni, which names a misuse of JNI where it happens"
SYSTEM_FOLDERS = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")
ALLOWED_WHILE_PENDING = ("Exception", "Release", "Delete", "MonitorExit", "Push", "Pop")
MOST_LIBRARIES, MOST_DAMAGE = 5, 2


def misused_interface(scene: Scene) -> Finding | None:
    ended, fault, culprit = scene.ended, scene.ended.fault, scene.culprit
    called = scene.vm_interface
    if not fault or not called:
        return None
    if called == "AsyncGetCallTrace":
        summary = f"The profiler's {culprit} crashed the VM as it sampled a stack with {called}"
        return Finding(
            "profiler", summary, (), "Update the profiler and the JDK, or run without it"
        )
    family, _, name = called.removeprefix("checked_").partition("_")
    function = f"{family.upper()}'s {name}"
    if not ended.is_java_thread and family == "jni" and "Attach" not in name:
        summary = f"{culprit} called {function} from a thread that is not attached to the VM"
        remedy = "A JNIEnv belongs to one thread. Get this one's with AttachCurrentThread"
        return Finding("JNI misuse", summary, (), remedy)
    if ended.pending_exception and not name.startswith(ALLOWED_WHILE_PENDING):
        summary = f"{culprit} ignored a {ended.pending_exception}, and went on to call {function}"
        why = "a JNI call that fails returns null and leaves its exception pending"
        remedy = "Check each JNI call's result, or call ExceptionCheck"
        return Finding("JNI misuse", summary, (why,), remedy, is_inferred=True)
    what = "a stale or wrong reference, ID or buffer"
    if fault.null_offset is not None:
        what = "null, or a reference that had been deleted or had expired,"
    summary = f"{culprit} passed {what} to {function}"
    why = "a local reference expires as its native method returns; NewGlobalRef makes one to keep"
    return Finding("JNI misuse", summary, (why,), CHECK_JNI, is_inferred=True)


def _other_native_code(scene: Scene) -> tuple[str, ...]:
    home = os.path.dirname(os.path.dirname(os.path.dirname(scene.context.identity.libjvm)))
    shared = os.path.dirname(home)  # a JDK 8's home, or the lib folder of a conda prefix
    names = [
        each.name
        for each in scene.libraries
        if each.is_code and not each.path.startswith((*SYSTEM_FOLDERS, f"{home}/"))
        if os.path.dirname(each.path) != shared and each.name != "java"
    ]
    listed = ", ".join(names[:MOST_LIBRARIES]) + ", ..." * (len(names) > MOST_LIBRARIES)
    return (f"libraries from outside the JDK and the system: {listed}",) if names else ()


def _heap_damage(scene: Scene) -> tuple[str, ...]:
    audit = optional(Heap(scene.context).audit)
    certain = [each for each in (audit.anomalies if audit else ()) if not each.why_transient]
    return tuple(each.message for each in certain if each.rule != "heap.missed-barrier")[
        :MOST_DAMAGE
    ]


def _compile_task(scene: Scene) -> CompileTask | None:
    threads = optional(lambda: scene.stacks.threads(search_heap=False))
    return next((each.compiling for each in threads or () if each.is_crashed), None)


def _in_compiler(task: CompileTask, what: str, evidence: tuple[str, ...]) -> Finding:
    method = task.method
    compiler = "The top-tier compiler" if task.tier >= 4 else "The C1 compiler"
    remedy = (
        f"Update the JDK. Until then, run with "
        f"-XX:CompileCommand=exclude,{method.class_name}::{method.name}"
    )
    summary = f"{compiler} {what} while it compiled {method}"
    return Finding("compiler", summary, (f"the task is {task}", *evidence), remedy)


def failed_check(scene: Scene) -> Finding | None:
    """The VM raised the error itself, and has recorded its words."""
    if scene.state.crash_kind == "OutOfMemoryError":
        return Finding("out of memory", "The VM ran out of memory")
    if scene.state.crash_kind != "assertion":
        return None
    task = _compile_task(scene)
    if task:
        return _in_compiler(task, "failed a check of its own", ())
    words = (scene.state.crash or "").rpartition(" (")[0].removeprefix("fatal error: ")
    summary = f"The VM stopped itself with a fatal error: {words.strip(': ')}"
    if scene.vm_interface:
        return Finding(
            "VM fatal error", f"{summary}, in a call from {scene.culprit}", (), CHECK_JNI
        )
    remedy = "-XX:AbortVMOnException asks for this" if words.startswith("Saw ") else None
    return Finding("VM fatal error", summary, (), remedy, command="events")


def vm_fault(scene: Scene) -> Finding | None:
    ended, top = scene.ended, scene.top
    if not ended.fault or not top or scene.library_frame or scene.is_raw_access:
        return None
    in_vm = any(map(is_vm, scene.native_frames))
    if top.native and not in_vm:
        return None
    damage = _heap_damage(scene)
    others = _other_native_code(scene)
    task = _compile_task(scene)
    if damage:
        victim = f"the compiler of {task.method}" if task else scene.culprit
        summary = f"The Java heap had been overwritten, and {victim} crashed on it"
        remedy = f"Look for a bad write through Unsafe or JNI. {CHECK_JNI}"
        return Finding("Java heap damage", summary, damage + others, remedy, True, "check --heap")
    if task:
        return _in_compiler(task, f"crashed in {scene.culprit}", ())
    if not ended.is_java_thread and ended.thread is not None:
        activity = optional(lambda: _core.vm_activity(scene.context.session))
        if "GC" in ended.thread or "G1" in ended.thread or (activity and activity.collecting):
            summary = f"The collector followed a bad reference in {scene.culprit}"
            why = "a bad write through Unsafe or JNI is likelier than a bug of the VM's or bad RAM"
            remedy = f"-XX:+VerifyBeforeGC stops nearer to the write. {CHECK_JNI}"
            return Finding("collector", summary, (why, *others), remedy, True, "check --heap")
    if in_vm:
        summary = f"The VM crashed in its own {scene.culprit}"
        why = "this is a bug of the VM's, unless Unsafe or native code had overwritten its data"
        return Finding("VM", summary, (why, *others), "Update the JDK", command="events")
    bad = "a null address" if ended.fault.null_offset is not None else "a bad address"
    method = ended.java_frame and ended.java_frame.java
    is_compiled = method and method.kind != "interpreted"
    summary = f"{'Compiled' if is_compiled else 'Java'} code of {scene.culprit} used {bad}"
    why = "Java code gets one from Unsafe, from a freed buffer, or by a bug of the compiler's"
    remedy = "If the method uses no Unsafe or native memory, exclude it with -XX:CompileCommand"
    return Finding(
        "Java code", summary, (why,), remedy if is_compiled else None, command="registers"
    )
