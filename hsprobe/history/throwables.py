"""Throwables, and their text as `printStackTrace` gives it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._dataclasses import dataclass
from hsprobe.records import Address, Result

NATIVE_LINE = -2


@dataclass(frozen=True)
class Element:
    """A frame of a stack trace. It prints as a StackTraceElement, and lacks what that omits."""

    class_name: str
    method: str
    file: str | None
    line: int  # -2 in a native method, and -1 if unknown
    loader: str | None
    module: str | None
    module_version: str | None

    def __str__(self) -> str:
        module = self.module or ""
        if module and self.module_version:
            module += f"@{self.module_version}"
        origin = f"{self.loader}/{module}/" if self.loader else f"{module}/" * bool(module)
        if self.line == NATIVE_LINE:
            place = "Native Method"
        elif self.file is None:
            place = "Unknown Source"
        else:
            place = self.file + f":{self.line}" * (self.line >= 0)
        return f"{origin}{self.class_name}.{self.method}({place})"


@dataclass(frozen=True)
class Throwable:
    address: Address
    class_name: str
    message: str | None
    message_is_cut: bool
    frames: tuple[Element, ...]
    cause: Address | None
    suppressed: tuple[Address, ...]
    # Methods such as "getMessage" that its class overrides. hsprobe does not run them, so what
    # they would give may differ from the fields.
    overrides: tuple[str, ...]

    def __str__(self) -> str:
        message = "" if self.message is None else f": {self.message}" + "..." * self.message_is_cut
        return self.class_name + message


def frames_in_common(frames: Sequence[Element], enclosing: Sequence[Element]) -> int:
    pairs = zip(reversed(frames), reversed(enclosing))
    shortest = min(len(frames), len(enclosing))
    return next((count for count, (ours, its) in enumerate(pairs) if ours != its), shortest)


def stack_trace_lines(throwables: Sequence[Throwable]) -> Iterator[str]:
    """Of the first. A line holds a whole message, with any line breaks that it has."""
    by_address = {each.address: each for each in throwables}
    shown = set()
    work: list[tuple[Address, str, str, Sequence[Element]]]
    work = [(first.address, "", "", ()) for first in throwables[:1]]
    while work:
        address, indent, caption, enclosing = work.pop()
        each = by_address.get(address)
        if each is None:
            yield f"{indent}{caption}[not read: {address:#x}]"
            continue
        if address in shown:
            yield f"{indent}{caption}[CIRCULAR REFERENCE: {each}]"
            continue
        shown.add(address)
        yield f"{indent}{caption}{each}"
        common = frames_in_common(each.frames, enclosing)
        yield from (f"{indent}\tat {frame}" for frame in each.frames[: len(each.frames) - common])
        if common:
            yield f"{indent}\t... {common} more"
        if each.cause:
            work.append((each.cause, indent, "Caused by: ", each.frames))
        work += ((it, indent + "\t", "Suppressed: ", each.frames) for it in each.suppressed[::-1])


@dataclass(frozen=True)
class Throwables(Result):
    """A Throwable, and then its causes and suppressed exceptions. It prints as Java would."""

    throwables: tuple[Throwable, ...]

    def __str__(self) -> str:
        return "\n".join(stack_trace_lines(self.throwables))


@dataclass(frozen=True)
class Pending:
    thread_name: str | None
    thread: Address
    os_id: int
    kind: str  # "pending" in the VM or in JNI code, or "unwinding" compiled frames
    file: str | None  # with `line`: where HotSpot made it pending
    line: int
    throwables: tuple[Throwable, ...]  # the exception, and then whatever it leads to


@dataclass(frozen=True)
class PendingExceptions(Result):
    pending: tuple[Pending, ...]

    def __iter__(self) -> Iterator[Pending]:
        return iter(self.pending)


@dataclass(frozen=True)
class ExceptionGroup:
    count: int
    class_name: str
    message: str | None  # its first 500 characters
    frame: Element | None  # the top one
    example: Address


@dataclass(frozen=True)
class HeapExceptions(Result):
    groups: tuple[ExceptionGroup, ...]  # the largest first
    count: int  # with `group_count`: of all, even past the limit
    group_count: int
    preallocated: int  # made in advance by the VM, and in no group
    reachable_only: bool

    def __iter__(self) -> Iterator[ExceptionGroup]:
        return iter(self.groups)
