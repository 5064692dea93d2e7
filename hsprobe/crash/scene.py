"""The crashed thread, and the rest of the evidence, each part read when it is first asked for."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property
from itertools import takewhile

from hsprobe import _core
from hsprobe._dataclasses import replace
from hsprobe._typing import TYPE_CHECKING, Callable, TypeVar
from hsprobe.errors import Error
from hsprobe.records import unwarned
from hsprobe.stacks import Stacks
from hsprobe.stacks.roles import function_of, is_programs_java, is_runtime, is_vm, module_of

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.libraries import Library
    from hsprobe.runtime import State
    from hsprobe.stacks.backtraces import Backtrace, MixedFrame
    from hsprobe.stacks.termination import Termination

T = TypeVar("T")

# Through these a library calls the VM, which trusts what it is given.
VM_INTERFACES = ("jni_", "checked_jni_", "jvmti_", "JVM_", "AsyncGetCallTrace")
# These only pass a call on: jni.h's wrappers, the launcher, and JNA's and JNR's use of libffi.
PASSING_FUNCTIONS = ("JNIEnv_::", "_jvmtiEnv::", "ffi_call", "std::", "__gnu_cxx::")
PASSING_LIBRARIES = re.compile(r"libjli\.so|libffi|libjnidispatch|jna\d+\.tmp|(lib)?jffi")
RECURSION_FRAMES, FEWEST_REPEATS, BINDING_FRAMES = 600, 8, 40


def optional(read: Callable[[], T]) -> T | None:
    """For evidence that may add to an explanation. Its absence asserts nothing."""
    try:
        with unwarned():
            return read()
    except Error:
        return None


def _without(text: str, opening: str, closing: str) -> str:
    innermost = re.compile(f"\\{opening}[^{opening}{closing}]*\\{closing}")
    while (shorter := innermost.sub("", text)) != text:
        text = shorter
    return text


def short_name(function: str) -> str:
    """Without types, and without what the compiler or rustc adds for one build."""
    name = function.partition(" [clone")[0].replace("operator()", "operator\0")
    name = _without(_without(name, "(", ")"), "<", ">").replace("\0", "()")
    name = name.removesuffix(" const").strip()
    name = name if "operator" in name else name.rpartition(" ")[2].removeprefix("::")
    return re.sub(r"::h[0-9a-f]{16}$|\.(cold|isra|part|constprop|lto_priv)\b.*", "", name)


def name_of(frame: MixedFrame) -> str:
    """For a sentence: a Java method, or a function and its library."""
    if frame.java:
        return str(frame.java.method)
    if function_of(frame):
        return f"{short_name(function_of(frame))} in {module_of(frame)}"
    return str(frame)


def _passes_on(frame: MixedFrame) -> bool:
    return bool(
        PASSING_LIBRARIES.match(module_of(frame))
        or short_name(function_of(frame)).startswith(PASSING_FUNCTIONS)
    )


def _package(frame: MixedFrame) -> str:
    return frame.java.method.class_name.rpartition(".")[0] if frame.java else ""


class Scene:
    def __init__(self, context: Context, state: State, ended: Termination) -> None:
        self.context, self.state, self.ended = context, state, ended
        self.stacks = Stacks(context)
        found = optional(self.stacks.backtrace) if ended.os_id else None
        self.all_frames = found.threads[0].frames if found else ()
        self.frames = self.all_frames[ended.reporting_frames :]
        in_code = self.frames[ended.cause == "bad jump" :]
        self.top = next(iter(in_code), None)
        # Up to the Java code or the signal that they were called for.
        native = tuple(takewhile(lambda frame: not frame.java and frame.kind != "signal", in_code))
        self.tail_caller = self._tail_caller(native, next(iter(in_code[len(native) :]), None))
        self.native_frames = (*native, self.tail_caller) if self.tail_caller else native

    def _tail_caller(
        self, native: tuple[MixedFrame, ...], caller: MixedFrame | None
    ) -> MixedFrame | None:
        """A JNI function that ends in a call leaves no frame, but its method is bound to it."""
        if not caller or not caller.java or not caller.java.method.is_native:
            return None
        if native:
            last = native[-1]
            is_interface = is_vm(last) and short_name(function_of(last)).startswith(VM_INTERFACES)
            if not (is_interface or is_runtime(last)):
                return None
        elif self.ended.cause != "bad jump":
            return None
        method = caller.java.method.address
        bound = optional(lambda: _core.crash_native_function(self.context.session, method))
        if not bound or not bound.module:
            return None
        frame = replace(caller, kind="native", pc=bound.address, java=None, native=bound, locals=())
        return None if is_vm(frame) or is_runtime(frame) else frame

    @cached_property
    def vm_interface(self) -> str | None:
        """The function of JNI or JVMTI through which a library had called the VM."""
        called = takewhile(
            lambda each: is_runtime(each) or not each.native or is_vm(each), self.native_frames
        )
        names = [short_name(function_of(frame)) for frame in called if is_vm(frame)]
        return (
            names[-1]
            if names and names[-1].startswith(VM_INTERFACES) and self.library_frame
            else None
        )

    @cached_property
    def library_frame(self) -> MixedFrame | None:
        """The innermost in a library that is neither the VM nor a language's runtime."""
        return next(
            (
                frame
                for frame in self.native_frames
                if module_of(frame) and not (is_runtime(frame) or is_vm(frame) or _passes_on(frame))
            ),
            None,
        )

    @cached_property
    def java_caller(self) -> MixedFrame | None:
        """The innermost line of the program's own, or else of any Java code."""
        lines = [each for each in self.frames if each.java and not each.java.method.is_native]
        return next(filter(is_programs_java, lines), next(iter(lines), None))

    @cached_property
    def binding_caller(self) -> MixedFrame | None:
        """Where `java_caller` is in the native method's own package, the call into that package."""
        native, caller = self.ended.java_frame, self.java_caller
        package = _package(caller) if caller else ""
        if not package or not native or _package(native) != package:
            return None
        lines = [each for each in self.frames[:BINDING_FRAMES] if is_programs_java(each)]
        return next((each for each in lines if _package(each) != package), None)

    @cached_property
    def is_raw_access(self) -> bool:
        """Whether Java code gave the address: to Unsafe, or to a C function that it called."""
        if self.library_frame or not self.ended.java_frame:
            return False
        names = [function_of(frame) for frame in self.native_frames if is_vm(frame)]
        method = self.ended.java_frame.java
        is_unsafe = bool(method and method.method.class_name.endswith(".misc.Unsafe"))
        return is_unsafe or (not names and any(each.native for each in self.native_frames))

    @cached_property
    def recursion(self) -> tuple[MixedFrame, ...]:
        """One frame of each function that fills the stack, by name."""
        frames = [each for each in self.frames[:RECURSION_FRAMES] if each.java or each.native]
        counts = Counter(map(name_of, frames))
        least = max(FEWEST_REPEATS, max(counts.values(), default=0) // 4)
        repeated = {name_of(each): each for each in frames if counts[name_of(each)] >= least}
        own = {
            name: frame
            for name, frame in repeated.items()
            if is_programs_java(frame) or not (frame.java or is_vm(frame) or _passes_on(frame))
        }
        return tuple(frame for _, frame in sorted((own or repeated).items()))

    @cached_property
    def blamed(self) -> MixedFrame | None:
        if self.ended.cause == "stack overflow" and self.recursion:
            return self.recursion[0]
        if self.library_frame:
            return self.library_frame
        if self.is_raw_access:
            return self.java_caller
        frame = next((each for each in self.native_frames if not is_runtime(each)), None)
        return frame if frame and frame.native else self.java_caller or frame or self.top

    @property
    def culprit(self) -> str:
        """The blamed frame, for a sentence."""
        return name_of(self.blamed) if self.blamed else "unknown code"

    @cached_property
    def libraries(self) -> tuple[Library, ...]:
        found = optional(lambda: _core.vm_libraries(self.context.session))
        return found.libraries if found else ()

    @cached_property
    def other_threads(self) -> tuple[Backtrace, ...]:
        return tuple(each for each in optional(self.stacks.backtraces) or () if not each.is_crashed)

    @cached_property
    def frames_with_locals(self) -> tuple[MixedFrame, ...]:
        found = optional(lambda: self.stacks.backtrace(with_locals=True))
        return found.threads[0].frames[self.ended.reporting_frames :] if found else ()


def without_what(ended: Termination) -> Termination:
    """An exception's message may hold the program's data."""
    return replace(ended, message=None, problems=()) if ended.exception else ended
