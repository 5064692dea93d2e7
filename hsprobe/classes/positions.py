"""The bytecode that a frame or a pc stands at."""

from __future__ import annotations

from hsprobe import _core
from hsprobe._dataclasses import replace
from hsprobe._typing import TYPE_CHECKING
from hsprobe.classes.records import ANY_LOADER
from hsprobe.errors import InputError
from hsprobe.stacks import Stacks

if TYPE_CHECKING:
    from hsprobe.classes.bytecode import Bytecodes
    from hsprobe.context import Context
    from hsprobe.stacks.records import Frame


def _of_method(context: Context, address: int) -> Bytecodes:
    return _core.class_bytecodes(context.session, b"", ANY_LOADER, address)


def _marked(context: Context, frame: Frame) -> Bytecodes:
    found = _of_method(context, frame.method.address)
    if frame.bci < 0 or frame.method.is_native:
        return found
    return replace(found, marked_bci=frame.bci, is_mark_approximate=frame.is_approximate)


def at_address(context: Context, address: int) -> Bytecodes:
    with context.paused():
        code = _core.stacks_describe(context.session, address)
        if code.inlining:
            return _marked(context, code.inlining[0])
        return _of_method(context, code.method.address if code.method else address)


def of_frame(
    context: Context, thread: int | str | None, number: int | None, host_id: bool
) -> Bytecodes:
    with context.paused():
        traces = Stacks(context).backtrace(thread, host_id=host_id)
        if len(traces.threads) > 1:
            raise InputError(
                f"{len(traces.threads)} threads are named `{thread}`. "
                "Give the nid of one, as `threads` shows it"
            )
        frames = traces.threads[0].frames
        if number is None:
            javas = ((n, each.java) for n, each in enumerate(frames))
            number = next((n for n, java in javas if java and not java.method.is_native), None)
        if number is None:
            raise InputError("that thread runs no Java method. Choose another with --thread")
        if not 0 <= number < len(frames):
            raise InputError(f"that thread has {len(frames)} frames. `bt` numbers them from 0")
        java = frames[number].java
        if java is None:
            raise InputError(f"frame #{number} is no Java method: {frames[number]}")
        found = _marked(context, java)
    problems = (*traces.problems, *found.problems)
    return replace(found, problems=problems, thread=traces.threads[0], frame=number)
