"""Crashes on something that was gone: a freed block, a cleaned buffer, a library."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING
from hsprobe.crash.records import Finding
from hsprobe.crash.scene import name_of, optional
from hsprobe.heap import Heap
from hsprobe.malloc import Malloc
from hsprobe.records import human_size
from hsprobe.stacks.roles import (
    C_LIBRARIES,
    function_of,
    is_programs_java,
    is_vm,
    module_of,
)
from hsprobe.stacks.termination import NULL_REACH, PURE_VIRTUAL

if TYPE_CHECKING:
    from hsprobe.crash.records import HandleOwner
    from hsprobe.crash.scene import Scene
    from hsprobe.heap.views import Slot, View
    from hsprobe.malloc.records import Block
    from hsprobe.stacks.backtraces import Backtrace, MixedFrame

CALLERS, NEAR_THE_TOP = 3, 8
CLOSED_FLAG = re.compile(r"(is|m)?_?(closed|disposed|freed|released|destroyed|deleted)_?", re.I)
OWNING_FLAG = "owningHandle_"  # RocksDB's, which close() clears
CLOSING = re.compile(r"close|dispose|destroy|free|release|delete|finalize", re.I)
KEEP_IT_OPEN = "Close or free it only after every thread has finished with it"


def _who(thread: Backtrace) -> str:
    return f"thread {thread.os_id}" if thread.name is None else f'thread "{thread.name}"'


def _free_block(scene: Scene, address: int) -> Block | None:
    block = optional(lambda: Malloc(scene.context).block_at(address))
    return block if block and block.is_free and address >= block.address else None


def _flag(slot: Slot) -> object:
    """A boolean field's value, or that of an AtomicBoolean."""
    if slot.object and slot.object.class_name.endswith(".AtomicBoolean"):
        return next((bool(each.value) for each in slot.object.slots if each.name == "value"), None)
    return slot.value if slot.type == "boolean" else None


def _view(scene: Scene, address: int) -> View | None:
    found = optional(lambda: Heap(scene.context).inspect(address, depth=2, limit=1))
    return found.object if found else None


def _closed(view: View) -> Iterator[str]:
    for slot in view.slots:
        is_closed = _flag(slot) is True and CLOSED_FLAG.fullmatch(slot.name or "")
        if is_closed or (_flag(slot) is False and slot.name == OWNING_FLAG):
            state = f"{slot.name} is {str(_flag(slot)).lower()}"
            yield f"the {view.class_name} at {view.address:#x} looks closed: its {state}"
            return


def _signs_of_closing(scene: Scene, owner: HandleOwner) -> list[str]:
    view, block = _view(scene, owner.object), _free_block(scene, owner.handle)
    if view is None:
        return []
    field = f"{view.class_name}.{owner.field} of the object at {owner.object:#x}"
    freed = [f"{field} is {owner.handle:#x}, in a malloc block that is {block}"] if block else []
    return [*freed, *_closed(view)]


def _closed_owner(scene: Scene) -> list[str]:
    """malloc reuses addresses, so the closed objects count only if no open one fits as well."""
    found = optional(lambda: _core.crash_handle_owners(scene.context.session))
    signs: dict[int, list[str]] = {}
    for owner in found.owners if found else ():
        signs.setdefault(owner.object, []).extend(_signs_of_closing(scene, owner))
    return next(iter(signs.values())) if signs and all(signs.values()) else []


def _closed_receiver(scene: Scene) -> Iterator[str]:
    """`this` of the program's innermost method that has one. Closing may have zeroed its handle."""
    frames = [each for each in scene.frames_with_locals if is_programs_java(each)]
    receivers = (each for frame in frames[:CALLERS] for each in frame.locals if each.name == "this")
    address = next((each.object for each in receivers), None)
    view = _view(scene, address) if address else None
    # A close() that sets its flag first and then crashes has not used anything after its end.
    if view and not any(CLOSING.search(each.java.method.name) for each in frames if each.java):
        yield from _closed(view)


def _freed_argument(scene: Scene) -> Iterator[str]:
    frame = next((each for each in scene.frames_with_locals if each.java), None)
    for each in frame.locals if frame and frame.java and frame.java.method.is_native else ():
        value = int(each.value) if each.type == "long" and each.value else 0
        block = _free_block(scene, value) if value > NULL_REACH else None
        if block and frame:
            yield f"{name_of(frame)} was given {value:#x}, in a malloc block that is {block}"
            return


def _freed_source(scene: Scene) -> Iterator[str]:
    ended, fault = scene.ended, scene.ended.fault
    if fault is None or ended.fault_address is None:
        return
    address, session = ended.fault_address, scene.context.session
    block = _free_block(scene, address) if fault.is_mapped else None
    if block:
        yield f"the address is in a malloc block of {block.size} bytes that is {block}"
        return
    pointer = address if fault.base is None else fault.base
    found = optional(lambda: _core.crash_freed_source(session, pointer))
    if found and found.block and found.held_by:
        yield (
            f"the bad pointer {pointer:#x} is stored at offset {found.offset} of the freed malloc "
            f"block {found.block:#x}, which {found.held_by} points into"
        )
    elif found and found.block:
        yield f"the bad pointer {pointer:#x} is a value that free() stores in a block"


def _closing_threads(scene: Scene) -> Iterator[str]:
    """Others that are in the same library, under a method that gives something back."""
    library = module_of(scene.library_frame) if scene.library_frame else None
    for thread in scene.other_threads:
        java = next((at for at, frame in enumerate(thread.frames) if frame.java), 0)
        method = thread.frames[java].java if java else None
        in_library = any(module_of(frame) == library for frame in thread.frames[:java])
        if method and in_library and CLOSING.search(method.method.name):
            yield f"{_who(thread)} was in {method.method} at that moment"


def use_after_free(scene: Scene) -> Finding | None:
    ended = scene.ended
    is_pure_virtual = ended.message == PURE_VIRTUAL
    if not (ended.cause in ("fault", "bad jump") or is_pure_virtual) or ended.signal == "SIGBUS":
        return None
    evidence = list(_freed_source(scene))
    if scene.library_frame or scene.is_raw_access:
        evidence += _closed_owner(scene) or (*_freed_argument(scene), *_closed_receiver(scene))
    if scene.library_frame:
        evidence += _closing_threads(scene)
    if not evidence:
        return None
    summary = f"Use after free: {scene.culprit} used native memory that had been freed"
    return Finding("use after free", summary, tuple(evidence[:4]), KEEP_IT_OPEN, is_inferred=True)


def buffer(scene: Scene) -> Finding | None:
    ended, fault = scene.ended, scene.ended.fault
    address = ended.fault_address
    if not fault or address is None or fault.null_offset is not None or not fault.is_canonical:
        return None
    if ended.signal != "SIGSEGV" or ended.cause != "fault" or fault.is_read_only:
        return None
    owner = optional(lambda: _core.crash_buffer_at(scene.context.session, address))
    if not owner or not owner.object:
        return None
    offset, what = address - owner.start, "mapped" if owner.is_mapped else "direct"
    what = "memory segment" if "Segment" in str(owner.class_name) else f"{what} buffer"
    place = f"the {owner.class_name} at {owner.object:#x}, of {human_size(owner.size)}"
    command = f"inspect {owner.object:#x}"
    if offset >= owner.size:
        evidence = f"the address is {offset - owner.size} bytes past the end of {place}"
        summary = f"{scene.culprit} ran past the end of a {what}"
        return Finding("overrun", summary, (evidence,), None, True, command)
    evidence = f"the address is at offset {offset:#x} of {place}"
    if owner.state == "in use":
        summary = f"{scene.culprit} used a {what} whose memory something else had taken away"
        return Finding("cleaned buffer", summary, (evidence,), None, True, command)
    gone = "unmapped" if owner.is_mapped else "freed"
    how = {"cleaned": ", whose cleaner has run", "closed": ", whose arena is closed"}
    summary = f"{scene.culprit} used a {what} after it had been {gone}"
    evidence += how.get(owner.state or "", "")
    return Finding("cleaned buffer", summary, (evidence,), KEEP_IT_OPEN, not owner.state, command)


def overwritten_library(scene: Scene) -> Finding | None:
    if not scene.ended.fault:
        return None
    near = {module_of(frame) for frame in scene.native_frames[:NEAR_THE_TOP]}
    overwritten = [each for each in scene.libraries if each.is_overwritten]
    # A jump through a table that has lost its relocations can leave no frame of the library.
    suspects = [
        each for each in overwritten if each.name in near or scene.ended.cause == "bad jump"
    ]
    if not suspects:
        return None
    return Finding(
        "overwritten library",
        f"{suspects[0].path} was overwritten while it was loaded",
        ("its relocated pages have gone back to what the file holds, as a truncation makes them",),
        "Replace a library by renaming a new file over it, never by copying onto it",
        is_inferred=True,
        command="libraries",
    )


def _is_exit(frame: MixedFrame) -> bool:
    is_libc = module_of(frame).startswith(C_LIBRARIES)
    return is_libc and function_of(frame) in ("exit", "__run_exit_handlers")


def during_exit(scene: Scene) -> Finding | None:
    """exit() destroys each library's statics while the other threads run on."""
    if not scene.library_frame or scene.ended.cause == "stack overflow":
        return None
    if any(map(_is_exit, scene.native_frames)):
        summary = f"{scene.culprit} crashed in a destructor or handler that exit() ran"
        return Finding("crash at exit", summary)
    for thread in scene.other_threads:
        exits = [at for at, frame in enumerate(thread.frames) if _is_exit(frame)]
        callers = thread.frames[exits[-1] + 1 :] if exits else ()
        if exits:
            by = "the VM" if not callers or is_vm(callers[0]) else name_of(callers[0])
            return Finding(
                "crash at exit",
                f"{scene.culprit} was still running while exit() destroyed the libraries' statics",
                (f"{_who(thread)} was in exit(), called by {by}",),
                "Stop the library's threads, and close what uses it, before the process exits",
                is_inferred=True,
                command=f"bt {thread.os_id}",
            )
    return None
