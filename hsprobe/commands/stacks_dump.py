"""The text of `threads`, which follows `jstack -l`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hsprobe.commands import Call
from hsprobe.commands.printer import Printer, Styled, harmless
from hsprobe.stacks.records import (
    Deadlock,
    Frame,
    Lock,
    LockNote,
    Thread,
    ThreadName,
    Threads,
)

if TYPE_CHECKING:
    from hsprobe.stacks.groups import Group, Groups

FIRST_RELEASE_WITH_DECIMAL_IDS = 19
PAGE = 4096
NAMES_PER_LOCK = 10


def note_line(note: LockNote) -> str:
    if note.action.startswith("waiting on the Class"):
        return f"\t- {note.action} for {note.class_name}"
    gap = "  " if note.action.startswith("parking") else " "
    place = "owner is scalar replaced" if note.object is None else f"{note.object:#018x}"
    return f"\t- {note.action}{gap}<{place}> (a {note.class_name or 'java.lang.Object'})"


def some_names(threads: Sequence[ThreadName]) -> str:
    more = len(threads) - NAMES_PER_LOCK
    return ", ".join(map(str, threads[:NAMES_PER_LOCK])) + (f" and {more} more" * (more > 0))


class Dump:
    def __init__(self, out: Printer, release: int) -> None:
        self.out = out
        self.decimal_ids = release >= FIRST_RELEASE_WITH_DECIMAL_IDS
        # Many threads share one tuple of frames. It is kept here, so that its id stays its own.
        self._lines: dict[int, tuple[object, list[str]]] = {}

    def frame_lines(self, frames: tuple[Frame, ...]) -> list[str]:
        if id(frames) not in self._lines:
            self._lines[id(frames)] = frames, [harmless(f"\tat {frame}") for frame in frames]
        return self._lines[id(frames)][1]

    def stack(self, of: Thread | Group, notes: Sequence[LockNote] = ()) -> None:
        lines = self.frame_lines(of.frames).copy()
        extra = [(note.depth, harmless(note_line(note))) for note in notes]
        if of.frames and of.frames[0].is_approximate:
            last = next((i for i, frame in enumerate(of.frames) if frame.kind != "inlined"), 0)
            extra.insert(0, (last, "\t- between safepoints: line and inlining are approximate"))
        for depth, line in sorted(extra, key=lambda each: each[0])[::-1]:
            lines.insert(depth + 1, line)
        self.out.block(lines)
        if of.broken:
            self.out.line(Styled(f"\t<stack ends early: {of.broken}>", "red"))

    def nid(self, os_id: int) -> str:
        return f"nid={os_id}" if self.decimal_ids else f"nid={os_id:#x}"

    def heading(self, thread: Thread) -> str:
        words = [f'"{thread.name or ""}"']
        if thread.id is not None:
            words.append(f"#{thread.id}")
        if thread.is_virtual:
            words.append("virtual")
        elif self.decimal_ids:
            words.append(f"[{thread.os_id}]")
        if thread.is_daemon:
            words.append("daemon")
        if thread.priority is not None:
            words.append(f"prio={thread.priority}")
        words.append(f"tid={thread.address or thread.object or 0:#018x}")
        words += (self.nid(thread.os_id or 0), thread.activity or "runnable")
        return " ".join(words) + f"  [{(thread.last_sp or 0) // PAGE * PAGE:#018x}]"

    def thread(self, thread: Thread, *, all_synchronizers: bool) -> None:
        lines = [harmless(self.heading(thread))]
        if thread.carrying is not None:
            lines.append(f"   Carrying virtual thread #{thread.carrying}")
        elif thread.state:
            detail = f" ({thread.detail})" if thread.detail else ""
            lines.append(f"   java.lang.Thread.State: {thread.state}{detail}")
        if thread.carrier is not None:
            pinned = f", pinned ({thread.pinned})" if thread.pinned else ""
            lines.append(f"   Mounted on carrier thread #{thread.carrier}{pinned}")
        if thread.is_compiler:
            task = thread.compiling
            lines.append(harmless(f"   Compiling: {task}") if task else "   No compile task")
        if thread.is_crashed:
            lines.append("   Crashed")
        self.out.block(lines)
        self.stack(thread, thread.locks)
        lines = [""]
        if thread.synchronizers or (all_synchronizers and not thread.is_virtual):
            owned = [
                harmless(f"\t- <{each.object:#018x}> (a {each.class_name})")
                for each in thread.synchronizers
            ]
            lines += ("   Locked ownable synchronizers:", *(owned or ["\t- None"]), "")
        self.out.block(lines)

    def group(self, group: Group) -> None:
        kind = "virtual thread" if group.is_virtual else "thread"
        names = ", ".join(f'"{name or ""}" #{id}' for name, id in zip(group.names, group.ids))
        more = ", ..." * (group.count > len(group.names))
        self.out.line(
            Styled(f"{group.count} {kind}{'s' * (group.count > 1)}", "bold"), f": {names}{more}"
        )
        pinned = f", pinned ({group.pinned})" if group.pinned else ""
        self.out.line(f"   java.lang.Thread.State: {group.state or 'NEW'}{pinned}")
        self.stack(group)
        self.out.line()

    def lock(self, lock: Lock) -> None:
        self.out.line(f"{lock.kind} <{lock.object:#018x}> (a {lock.class_name})")
        self.out.line(f"\t- owned by {lock.owner or 'no thread'}")
        if lock.blocked:
            self.out.line(f"\t- wanted by {some_names(lock.blocked)}")
        if lock.waiting:
            self.out.line(f"\t- waited on by {some_names(lock.waiting)}")
        self.out.line()

    def deadlock(self, deadlock: Deadlock, threads: Sequence[Thread]) -> None:
        line = self.out.line
        line(Styled("Found one Java-level deadlock:", "red"))
        line("=" * 29)
        for step in deadlock.steps:
            lock = step.wants
            line(f"{step.thread}:")
            if lock.kind == "monitor":
                class_name = lock.class_name.partition(" for ")[0]
                described = f"(object {lock.object:#018x}, a {class_name})"
                line(f"  waiting to lock monitor {lock.monitor or 0:#018x} {described},")
            elif lock.kind == "synchronizer":
                line(
                    f"  waiting for ownable synchronizer {lock.object:#018x}, "
                    f"(a {lock.class_name}),"
                )
            else:
                line(f"  waiting for the initialization of class {lock.class_name},")
            line(f"  which is held by {lock.owner}")
            line()
        if not threads:
            return
        line("Java stack information for the threads listed above:")
        line("=" * 51)
        for step in deadlock.steps:
            line(f"{step.thread}:")
            thread = threads[step.thread.index]
            self.stack(thread, thread.locks)
        line()


def render_threads(result: Threads | Groups, call: Call, out: Printer) -> None:
    dump = Dump(out, call.vm.identity.release)
    out.line(f"Full thread dump {result.vm}:")
    out.line()
    if not isinstance(result, Threads):
        for group in result.groups:
            dump.group(group)
    else:
        for thread in result:
            dump.thread(thread, all_synchronizers=result.searched_heap)
        for other in result.vm_threads:
            out.line(
                f'"{other.name or ""}" tid={other.address:#018x} {dump.nid(other.os_id)} runnable'
            )
            out.block(["   Crashed", ""] if other.is_crashed else [""])
    if call.options.locks:
        for lock in sorted(result.locks, key=lambda lock: -len(lock.blocked)):
            dump.lock(lock)
    for deadlock in result.deadlocks:
        dump.deadlock(deadlock, result.threads if isinstance(result, Threads) else ())
    if result.deadlocks:
        count = len(result.deadlocks)
        out.line(f"Found {count} deadlock{'s' * (count > 1)}.")
        out.line()
