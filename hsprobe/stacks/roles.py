"""Whose code a frame is in: the C runtime's, the VM's, the JDK's or the program's."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe._typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hsprobe.stacks.backtraces import MixedFrame

# Their frames carry out a crash that their caller brought about.
C_LIBRARIES = ("libc.so", "libc-2.", "libpthread", "ld-musl", "ld-linux", "ld-2.", "libm.so")
ALLOCATORS = ("libjemalloc", "libtcmalloc", "libmimalloc")
RUNTIME_LIBRARIES = (*C_LIBRARIES, *ALLOCATORS, "libstdc++", "libgcc_s", "libc++")
# The same, in a library that was linked with its language's runtime statically.
CXX_RUNTIME = (
    "__cxa_",
    "__cxxabiv1::",
    "__gnu_cxx::__verbose",
    "__gxx_",
    "_Unwind_",
    "std::terminate",
    "__clang_call_terminate",
)
RUST_PANIC = ("core::panicking::", "std::panicking::", "rust_panic", "__rust_start_panic")
OTHER_RUNTIME = (
    *RUST_PANIC,
    "std::__throw_",
    "std::rethrow_exception",
    "operator new",
    "operator delete",
    "std::sys::",
    "std::sys_common::",
    "std::process::abort",
    "rust_begin_unwind",
    "core::result::unwrap_failed",
    "core::option::unwrap_failed",
    "core::option::expect_failed",
    "__stack_chk_fail",
)
VM_REPORTING = (
    "VMError::report_and_die",
    "report_vm_",
    "report_fatal",
    "report_should_not_",
    "report_unimplemented",
    "report_java_out_of_memory",
)
JDK_PACKAGES = ("java.", "javax.", "jdk.", "sun.", "com.sun.")


def function_of(frame: MixedFrame) -> str:
    return (frame.native and frame.native.function) or ""


def module_of(frame: MixedFrame) -> str:
    return (frame.native and frame.native.module) or ""


def is_runtime(frame: MixedFrame) -> bool:
    return module_of(frame).startswith(RUNTIME_LIBRARIES) or function_of(frame).startswith(
        CXX_RUNTIME + OTHER_RUNTIME
    )


def is_vm(frame: MixedFrame) -> bool:
    return module_of(frame) == "libjvm.so"


def is_programs_java(frame: MixedFrame) -> bool:
    """Neither the JDK's, nor JNA's, nor a generated class that only passes a call on."""
    name = frame.java.method.class_name if frame.java else None
    return bool(name and not name.startswith(JDK_PACKAGES) and not _is_generated(name))


def _is_generated(class_name: str) -> bool:
    return "$$Lambda" in class_name or "$Proxy" in class_name


def leading_runtime(frames: Sequence[MixedFrame]) -> Sequence[MixedFrame]:
    end = next((at for at, frame in enumerate(frames) if not is_runtime(frame)), len(frames))
    return frames[:end]
