"""Why the process crashed: `vm.crash()`."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING, Callable
from hsprobe.crash import aborts, faults, in_vm, lifetimes
from hsprobe.crash.records import Crash, Finding, Signature
from hsprobe.crash.scene import Scene, name_of, without_what
from hsprobe.crash.signature import digest, signature_text
from hsprobe.stacks import Stacks

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.records import Problem
    from hsprobe.stacks.backtraces import MixedFrame

# The first that applies explains it, so a cause comes before the symptoms that it can have.
EXPLANATIONS: tuple[Callable[[Scene], Finding | None], ...] = (
    in_vm.failed_check,
    faults.signal_handler,
    faults.stack_overflow,
    faults.mapped_file,
    lifetimes.overwritten_library,
    lifetimes.during_exit,
    faults.instruction,
    aborts.heap_damage,
    aborts.glibc,
    lifetimes.buffer,
    in_vm.misused_interface,
    lifetimes.use_after_free,
    aborts.terminate,
    aborts.jni_fatal_error,
    aborts.abort,
    faults.bad_jump,
    in_vm.vm_fault,
    faults.bad_address,
)


def _scene(context: Context, with_strings: bool) -> tuple[Scene | None, tuple[Problem, ...]]:
    state, ended = _core.vm_state(context.session), Stacks(context).termination()
    problems = tuple(dict.fromkeys((*state.problems, *ended.problems)))
    if ended.ended_by != "itself":
        return None, problems
    state = state.without_message()  # the signature must not depend on it either
    return Scene(context, state, ended if with_strings else without_what(ended)), problems


def _account(scene: Scene) -> Iterator[str]:
    """The last words or the signal, and the frames that lead from there to Java."""
    ended = scene.ended
    by_vm = scene.state.crash_kind in ("assertion", "OutOfMemoryError")
    yield str(scene.state.crash if by_vm else ended)
    blamed = scene.blamed if scene.blamed in scene.native_frames else None
    innermost = scene.top if ended.fault else blamed or ended.frame
    if innermost and innermost.java and scene.tail_caller:
        innermost = scene.tail_caller
    callers = (ended.java_frame, scene.java_caller, scene.binding_caller)
    shown: dict[str, MixedFrame] = {}
    for frame in filter(None, (innermost, blamed, *callers)):
        shown.setdefault(name_of(frame), frame)
    for number, frame in enumerate(shown.values()):
        text = f"{name_of(frame)}, by a tail call" if frame is scene.tail_caller else frame
        yield f"{'under' if number else 'in'} {text}"


def explain(context: Context, with_strings: bool) -> Crash | None:
    with context.paused():
        scene, problems = _scene(context, with_strings)
        if scene is None:
            return None
        found = next(filter(None, (each(scene) for each in EXPLANATIONS)), None)
        found = found or Finding("unknown", f"{scene.ended.signal or 'An error'} ended the VM")
        text = signature_text(scene)
        return Crash(
            problems,
            kind=found.kind,
            summary=found.summary + f", in {scene.ended.who}" * bool(scene.ended.os_id),
            evidence=(*_account(scene), *found.evidence),
            remedy=found.remedy,
            is_inferred=found.is_inferred,
            command=found.command,
            blamed=scene.blamed,
            java_caller=scene.java_caller,
            signature=digest(text),
            signature_text=text,
        )


def read_signature(context: Context) -> Signature:
    with context.paused():
        scene, problems = _scene(context, False)
        text = signature_text(scene) if scene else None
    return Signature(problems, text and digest(text), text)
