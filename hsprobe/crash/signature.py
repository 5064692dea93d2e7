"""A name for a crash that holds nothing of one run: no address, number, path or thread."""

from __future__ import annotations

import re
from itertools import dropwhile

from hsprobe._typing import TYPE_CHECKING
from hsprobe.crash.aborts import is_heap_damage
from hsprobe.crash.scene import short_name
from hsprobe.stacks.roles import function_of, is_programs_java, is_runtime, is_vm, module_of

if TYPE_CHECKING:
    from hsprobe.crash.scene import Scene
    from hsprobe.stacks.backtraces import MixedFrame

NATIVE_FRAMES, DIGITS = 3, 16


def _library(name: str) -> str:
    """One that was unpacked from a jar has a random number or a UUID in its name."""
    stem = re.sub(r"\.(so|tmp)\b.*", "", name)
    return re.sub(r"[-_]?([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4,})", "", stem)


def _frame(frame: MixedFrame) -> str:
    if frame.java:
        return re.sub(r"(\$|\$\$\w+\$\$)[0-9a-f]*\d[0-9a-f]*\b|/0x\w+", "", str(frame.java.method))
    where = short_name(function_of(frame)) or (f"{frame.native.offset:#x}" if frame.native else "")
    return f"{_library(module_of(frame))}!{where}"


def _words(text: str) -> str:
    """Without folders and numbers."""
    return re.sub(r"0x[0-9a-fA-F]+|\d+", "N", re.sub(r"[^\s(]*/", "", text)).strip()


def _event(scene: Scene) -> str:
    ended = scene.ended
    if scene.state.crash_kind in ("assertion", "OutOfMemoryError"):
        return _words(scene.state.crash or "")
    if ended.cause in ("fault", "signal", None):
        return str(ended.signal)
    if ended.cause == "jni":  # whether its message is found depends on the VM's build
        return "jni"
    said = ended.exception or _words(ended.message or "")
    return f"{ended.cause}: {said}" if said else str(ended.cause)


def signature_text(scene: Scene) -> str:
    if is_heap_damage(scene.ended):  # whoever calls malloc next finds it
        return "malloc's heap is damaged"
    if scene.ended.cause == "stack overflow" and scene.recursion:
        return " | ".join(["stack overflow", *map(_frame, scene.recursion)])
    parts = [_event(scene)]
    if scene.state.crash_kind == "OutOfMemoryError":  # as is whoever allocates next
        return parts[0]
    if scene.vm_interface:
        parts.append(scene.vm_interface)
    # The C library's frames differ from host to host, and those of Unsafe with the compiler's tier.
    callers = dropwhile(lambda frame: frame is not scene.blamed, scene.native_frames)
    native = [each for each in callers if module_of(each) and not is_runtime(each)]
    if scene.library_frame:  # how the VM came to call a library differs between JDKs
        native = [each for each in native if not is_vm(each)]
    parts += map(_frame, native[:NATIVE_FRAMES])
    java = next(filter(is_programs_java, scene.frames), scene.ended.java_frame)
    return " | ".join([*parts, *([_frame(java)] if java else [])])


def digest(text: str) -> str:
    import hashlib  # it loads OpenSSL

    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:DIGITS]
