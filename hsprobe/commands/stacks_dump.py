"""The text of `threads`, which follows `jstack -l`."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Call
from hsprobe.commands.printer import Printer, Styled, harmless
from hsprobe.commands.stacks_dated import DatedThreads
from hsprobe.commands.stacks_locks import render_locks, step_lines
from hsprobe.stacks.records import (
    Deadlock,
    Frame,
    LockNote,
    Thread,
    Threads,
)

if TYPE_CHECKING:
    from hsprobe.stacks.groups import Group, GroupNote, Groups

PAGE = 4096
UNKNOWN_NAME = "<name unknown>"
NOT_SEARCHED = (
    "Locked ownable synchronizers that nobody waits for are left out. "
    "--heap searches the heap for them."
)


def note_line(note: LockNote | GroupNote, objects: int = 1) -> str:
    if note.action.startswith("waiting on the Class"):
        return f"\t- {note.action} for {note.class_name}"
    gap = "  " if note.action.startswith("parking") else " "
    place = "owner is scalar replaced" if note.object is None else f"{note.object:#018x}"
    place = f"{objects} objects" if objects > 1 else place
    return f"\t- {note.action}{gap}<{place}> (a {note.class_name or 'java.lang.Object'})"


def note_lines(thread: Thread) -> list[tuple[int, str]]:
    return [(note.depth, note_line(note)) for note in thread.locks]


def group_lines(group: Group) -> list[tuple[int, str]]:
    return [
        (
            len(group.frames) if note.action == "owns" else note.depth,
            note_line(note, note.objects)
            + f" in {note.threads} of {group.count}" * (note.threads < group.count),
        )
        for note in group.locks
    ]


class Dump:
    def __init__(self, out: Printer, release: int) -> None:
        self.out = out
        self.decimal_ids = _core.release_has(release, "DECIMAL_THREAD_IDS")
        self.weak_apart = _core.release_has(release, "JNI_WEAK_REFS_APART")
        # Many threads share one tuple of frames. It is kept here, so that its id stays its own.
        self._lines: dict[int, tuple[object, list[str]]] = {}

    def frame_lines(self, frames: tuple[Frame, ...]) -> list[str]:
        if id(frames) not in self._lines:
            self._lines[id(frames)] = frames, [harmless(f"\tat {frame}") for frame in frames]
        return self._lines[id(frames)][1]

    def stack(self, of: Thread | Group, notes: Sequence[tuple[int, str]]) -> None:
        lines = self.frame_lines(of.frames).copy()
        extra = [(min(depth, len(lines) - 1), harmless(line)) for depth, line in notes]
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
        words = [f'"{UNKNOWN_NAME if "name" in thread.missing else thread.name or ""}"']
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
        if thread.missing:
            lines.append(f"   Could not be read: {', '.join(thread.missing)}")
        self.out.block(lines)
        self.stack(thread, note_lines(thread))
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
        names = ", ".join(
            f'"{UNKNOWN_NAME if name is None else name}"' + f" #{id}" * (id is not None)
            for name, id in zip(group.names, group.ids)
        )
        more = ", ..." * (group.count > len(group.names))
        self.out.line(
            Styled(f"{group.count} {kind}{'s' * (group.count > 1)}", "bold"), f": {names}{more}"
        )
        pinned = f", pinned ({group.pinned})" if group.pinned else ""
        self.out.line(f"   java.lang.Thread.State: {group.state or 'unknown'}{pinned}")
        if group.incomplete:
            self.out.line(f"   Names, states or locks could not be read in {group.incomplete}")
        self.stack(group, group_lines(group))
        self.out.line()

    def jni_handles(self, strong: int | None, weak: int | None) -> None:
        if strong is None or weak is None:
            return
        apart = f"JNI global refs: {strong}, weak refs: {weak}"
        self.out.block(
            [apart if self.weak_apart else f"JNI global references: {strong + weak}", ""]
        )

    def deadlock(self, deadlock: Deadlock, threads: Sequence[Thread]) -> None:
        line = self.out.line
        line(Styled("Found one Java-level deadlock:", "red"))
        line("=" * 29)
        for step in deadlock.steps:
            line(f"{step.thread}:")
            for text in step_lines(step):
                line(f"  {text}")
            line()
        if not threads:
            return
        line("Java stack information for the threads listed above:")
        line("=" * 51)
        for step in deadlock.steps:
            line(f"{step.thread}:")
            thread = threads[step.thread.index]
            self.stack(thread, note_lines(thread))
        line()


def render_threads(result: Threads | Groups, call: Call, out: Printer) -> None:
    dump = Dump(out, call.vm.identity.release)
    if isinstance(result, DatedThreads) and result.time:
        out.line(result.time[: len("2001-01-01T01:01:01")].replace("T", " "))
    out.line(f"Full thread dump {result.vm}:")
    out.line()
    if result.collection:
        out.line(Styled(f"The VM was in {result.collection}.", "bold"))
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
    if isinstance(result, DatedThreads):
        dump.jni_handles(result.jni_global_refs, result.jni_weak_refs)
    if not call.options.heap and not call.options.no_heap:
        out.line(Styled(NOT_SEARCHED, "bold"))
        out.line()
    if call.options.locks:
        render_locks(result.locks, out)
    for deadlock in result.deadlocks:
        dump.deadlock(deadlock, result.threads if isinstance(result, Threads) else ())
    if result.deadlocks:
        count = len(result.deadlocks)
        out.line(f"Found {count} deadlock{'s' * (count > 1)}.")
        out.line()
