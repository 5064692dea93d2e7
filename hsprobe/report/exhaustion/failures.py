"""The requests that were refused, each with the resource that it asked for.

They are told from the VM's last words, its log of exceptions and the Throwables in the heap. An
exception's message is matched here and never passed on, since it may hold the program's data.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from hsprobe._dataclasses import dataclass, replace
from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import Error
from hsprobe.records import unwarned
from hsprobe.report.exhaustion import readings
from hsprobe.report.heap import CLASSES
from hsprobe.report.records import Rank
from hsprobe.report.section import Reader, Section
from hsprobe.report.stop import STOP

if TYPE_CHECKING:
    from hsprobe.history.throwables import Element
    from hsprobe.stacks.records import Frame

OUT_OF_MEMORY = "java.lang.OutOfMemoryError"
JDK_PACKAGES = ("java.", "javax.", "jdk.", "sun.", "com.sun.")

# The JDK's, glibc's and Netty's words, by resource and by how to say what was refused.
MESSAGES = {
    ("heap", "for want of room in the heap"): ("Java heap space",),
    ("heap", "as collections freed next to nothing"): ("GC overhead limit exceeded",),
    ("array", "for an array longer than the VM allows"): (
        "Requested array size exceeds",
        "Required array length",
        "Required array size too large",
        "Required length exceeds implementation limit",
    ),
    ("metaspace", "for want of metaspace"): ("Metaspace",),
    ("class space", "for want of compressed class space"): ("Compressed class space",),
    ("threads", "as a thread could not be started"): (
        "unable to create native thread",
        "unable to create new native thread",
    ),
    ("direct", "for want of direct memory"): (
        "Direct buffer memory",
        "bytes of direct buffer memory",
        "byte(s) of direct memory",
    ),
    ("mappings", "as a file could not be mapped"): ("Map failed",),
    ("native", "for want of native memory"): ("Unable to allocate ", "Cannot allocate memory"),
    ("code", "for want of room in the code cache"): ("ut of space in CodeCache",),
    ("inotify", "at the kernel's limit for inotify"): ("User limit of inotify",),
    ("descriptors", "as too many files were open"): ("Too many open files",),
    ("disk", "for want of disk space"): ("No space left on device", "Disk quota exceeded"),
}
PHRASES = {phrase: meaning for meaning, phrases in MESSAGES.items() for phrase in phrases}
# Any message may have such a word, as in a class's name. Only the VM's own errors mean it.
OF_ERRORS_ALONE = ("heap", "array", "metaspace", "class space", "threads", "direct", "code")
# The log has no message for an error that the VM made beforehand, but says which file threw it.
THROWERS = (
    (r"(memAllocator|collectedHeap\.inline)\.[ch]pp", "Java heap space"),
    (r"metaspace\.cpp", "Metaspace"),
    (r"[aA]rrayKlass\.cpp", "Requested array size exceeds VM limit"),
    (r"unsafe\.cpp", "Cannot allocate memory"),
)
LOGGED_MESSAGE = re.compile(r"Exception <a '[^']+'(?:\{\w+\})?: (.*)", re.S)


@dataclass(frozen=True)
class Failure:
    resource: str  # as in MESSAGES
    sentence: str
    is_fatal: bool = False  # it ended the VM
    is_inferred: bool = False  # that it was for this resource


class Failures:
    """At most one for each resource: the one that tells the most."""

    def __init__(self, found: Sequence[Failure]) -> None:
        self._by_resource = {each.resource: each for each in reversed(found)}

    def of(self, *resources: str) -> Failure | None:
        found = [self._by_resource[name] for name in resources if name in self._by_resource]
        return max(found, key=lambda each: each.is_fatal, default=None)


def rank_of(failure: Failure | None, otherwise: int) -> int:
    if failure is None:
        return otherwise
    return Rank.ENDED if failure.is_fatal else Rank.EXHAUSTED


def said(failure: Failure | None) -> tuple[str, ...]:
    return (failure.sentence,) if failure else ()


def _match(message: str | None, thrown: str = OUT_OF_MEMORY) -> tuple[str, str] | None:
    found = next((it for phrase, it in PHRASES.items() if phrase in (message or "")), None)
    is_error = thrown.endswith(("MemoryError", "VirtualMachineError", "InternalError"))
    return found if found and (is_error or found[0] not in OF_ERRORS_ALONE) else None


def _is_own(class_name: str) -> bool:
    return not class_name.startswith(JDK_PACKAGES) and "$$Lambda" not in class_name


def own_frame(frames: Sequence[Frame]) -> Frame | None:
    """The innermost that is neither the JDK's nor generated for a lambda."""
    return next((frame for frame in frames if _is_own(frame.method.class_name)), None)


def place_of(frames: Sequence[Frame]) -> str:
    """The innermost frame, and the innermost outside the JDK."""
    own = own_frame(frames)
    if not frames:
        return ""
    if own is None or own is frames[0]:
        return f" in {frames[0].method} ({frames[0].place})"
    return f" in {frames[0].method}, under {own.method} ({own.place})"


def _fatal(reader: Reader) -> Iterator[Failure]:
    stop = reader.get(STOP)
    if stop is None:
        return
    ended = stop.termination
    if ended and ended.exception == "std::bad_alloc":
        yield Failure("native", f"an uncaught std::bad_alloc ended {ended.who}", is_fatal=True)
    if stop.kind != "OutOfMemoryError":
        return
    message = stop.cause.partition("OutOfMemory encountered: ")[2]
    resource, _ = _match(message) or ("code" if "CodeCache" in stop.cause else "native", "")
    yield Failure(resource, stop.cause, is_fatal=True)
    dump = reader.optional("the thread that asked", lambda: readings.threads(reader))
    for thread in dump or ():
        if thread.is_crashed:
            task = thread.compiling
            place = f" to compile {task.method}" if task else place_of(thread.frames)
            yield Failure("request", f'thread "{thread.name}" made the request{place}')


def trace_of(reader: Reader, address: int) -> list[Element]:
    """Of a Throwable. A dead one's may be gone, which is no damage."""
    with suppress(Error), unwarned():
        for error in reader.vm.history.throwable(address).throwables[:1]:
            return [replace(frame, loader=None, module=None) for frame in error.frames]
    return []


def _thrown_in(reader: Reader, address: int) -> str:
    frames = trace_of(reader, address)
    own = [each for each in frames if _is_own(each.class_name)] or frames
    return f", in {own[0]}" if own else ""


def _in_heap(reader: Reader) -> Iterator[Failure]:
    if reader.get(CLASSES) is None:
        return
    found = reader.optional("the heap's errors", lambda: reader.vm.resources.refusals(PHRASES))
    for each in reader.take(found).refusals if found else ():
        meaning = _match(each.phrase, each.class_name)
        # To count any OutOfMemoryError, JDK 17 and earlier make one of each of these.
        if meaning and meaning[0] not in ("metaspace", "class space"):
            place = _thrown_in(reader, each.address)
            times = f" {each.count:,} times or more" * (each.count > 1)
            yield Failure(meaning[0], f"{each.class_name} was thrown{times} {meaning[1]}{place}")


def _logged(reader: Reader) -> Iterator[Failure]:
    events = readings.events(reader)
    for event in reversed(events.events) if events else ():
        thrown = event.exception_class
        if thrown is None:
            continue
        logged = LOGGED_MESSAGE.match(event.message)
        message = logged[1] if logged else None
        if thrown == OUT_OF_MEMORY and not _match(message):
            message = next((it for file, it in THROWERS if re.search(file, event.redacted)), None)
        if found := _match(message, thrown):
            who = f' in thread "{event.thread_name}"' if event.thread_name else ""
            when = f" at {event.time:.1f} s of uptime"
            yield Failure(found[0], f"{thrown} was thrown{who}{when}, {found[1]}")


def _counted(reader: Reader, known: Sequence[Failure]) -> Iterator[Failure]:
    """The counts outlast the log and the Throwables, but tell less."""
    counts = readings.counts(reader)
    if counts is None:
        return
    sentence = "the VM has thrown OutOfMemoryError for want of {}"
    if counts.metaspace_errors:
        yield Failure("metaspace", sentence.format("metaspace"))
    if counts.class_space_errors:
        yield Failure("class space", sentence.format("compressed class space"))
    if not counts.other_errors:
        return
    resources = {each.resource for each in known}
    if counts.reported_errors == 0:
        if not resources & {"threads", "native", "mappings"}:
            sentence = "the VM has thrown OutOfMemoryError, and not for its heap or metaspace"
            yield Failure("outside", sentence, is_inferred=True)
    elif not resources & {"heap", "array", "metaspace", "class space"}:
        yield Failure("inside", "the VM has thrown OutOfMemoryError", is_inferred=True)


def _read(reader: Reader) -> Failures:
    found = [*_fatal(reader), *_in_heap(reader), *_logged(reader)]
    return Failures([*found, *list(_counted(reader, found))])


_FAILURES = Section("failures", "", _read, lambda _: None)


def failures(reader: Reader) -> Failures:
    """Besides those of MESSAGES, the resource may be "inside" for the heap or metaspace, "outside"
    for any other, or "request" for the sentence on who made the fatal one."""
    return reader.get(_FAILURES) or Failures(())
