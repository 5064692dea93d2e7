"""Where a pointer, a number or some text occurs: `vm.search()`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe import _core
from hsprobe._dataclasses import dataclass, replace
from hsprobe._typing import TYPE_CHECKING, Any, NamedTuple
from hsprobe.errors import InputError
from hsprobe.heap.addresses import HeapEffort, find_owners_of_all
from hsprobe.records import Address, Problem, Result

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.heap.records import Owner
    from hsprobe.stacks.backtraces import Backtrace, MixedFrame

AREAS = ("registers", "stacks", "heap", "code", "metaspace", "files", "native")
LONGEST_TEXT = 1000
MOST_HITS = 100_000


@dataclass(frozen=True)
class Hit:
    address: Address | None  # None in a register
    area: str  # one of AREAS
    # "pointer", "number", "compressed oop", "reference" (with a colour, or to an old copy),
    # "UTF-8", "Latin-1", "UTF-16" or "bytes"
    form: str
    value: Address | None  # the number that is there, decoded; None for text
    before: str | None  # the printable letters around a text
    after: str | None
    register: str | None
    os_id: int | None  # of the thread whose register or stack it is
    owners: tuple[Owner, ...] = ()  # of `address`, as `whatis` gives them
    thread: str | None = None
    frame: int | None = None  # as `bt` numbers them; None in a stack's unused part
    frame_text: str | None = None
    is_above_frames: bool = False  # there lie the arguments of main, or a thread's own variables


def hit(*, value: Address, **rest: Any) -> Hit:
    return Hit(value=value if rest["before"] is None else None, **rest)


@dataclass(frozen=True)
class AreaCount:
    area: str
    hits: int


class RawOccurrences(NamedTuple):
    hits: tuple[Hit, ...]
    counts: tuple[AreaCount, ...]
    bytes: int
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class Occurrences(Result):
    hits: tuple[Hit, ...]  # the first of each area, by address
    counts: tuple[AreaCount, ...]  # all the hits, in each area that was searched
    total: int
    bytes_searched: int

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)


def _forms(value: str | bytes) -> tuple[tuple[str, bytes], ...]:
    if not 0 < len(value) <= LONGEST_TEXT:
        raise InputError(f"the text to search for must have 1 to {LONGEST_TEXT:,} characters")
    if isinstance(value, bytes):
        if not any(value):
            raise InputError("zeros are everywhere. Search for something else")
        return (("bytes", value),)
    try:
        forms = {value.encode(): "UTF-8", value.encode("utf-16-le"): "UTF-16"}
    except UnicodeEncodeError:
        raise InputError("the text to search for is not valid Unicode") from None
    if max(value) <= "\xff":
        forms.setdefault(value.encode("latin-1"), "Latin-1")
    return tuple((form, pattern) for pattern, form in forms.items())


def _check_number(value: int, span: int, width: int) -> int:
    """Gives its bits."""
    if width not in (4, 8):
        raise InputError("a number is 4 or 8 bytes wide")
    end = 1 << 8 * width
    if not -end // 2 <= value < end:
        raise InputError(f"{value:#x} does not fit in {width} bytes")
    if not value:
        raise InputError("zeros are everywhere. Search for something else")
    if not 0 < span <= end - value % end:
        raise InputError(f"the span must be 1 or more, and end within {width} bytes")
    return value % end


def _frame_at(thread: Backtrace, address: int) -> tuple[int, MixedFrame] | None:
    """Inlined methods share a frame, which goes by the outermost."""
    frames = [(n, frame) for n, frame in enumerate(thread.frames) if not frame.is_in_heap]
    return next(((n, frame) for n, frame in reversed(frames) if frame.sp <= address), None)


def _with_thread(each: Hit, threads: Sequence[Backtrace]) -> Hit:
    if each.address is None:
        name = next((thread.name for thread in threads if thread.os_id == each.os_id), None)
        return replace(each, thread=name)
    stacks = (owner for owner in each.owners if owner.kind in ("thread stack", "mapping"))
    stack = next(stacks, None)
    if not stack or not stack.size:
        return each
    for thread in threads:
        if any(0 <= frame.sp - stack.start < stack.size for frame in thread.frames[-1:]):
            each = replace(each, os_id=thread.os_id, thread=thread.name)
            if (each.address or 0) >= thread.frames[-1].sp:
                return replace(each, is_above_frames=True)
            found = _frame_at(thread, each.address or 0)
            return replace(each, frame=found[0], frame_text=str(found[1])) if found else each
    return each


def search(
    context: Context,
    value: int | str | bytes,
    span: int,
    width: int,
    areas: Sequence[str] | None,
    limit: int,
) -> Occurrences:
    for area in areas or ():
        if area not in AREAS:
            raise InputError(f"`{area}` is not an area. Choose from {', '.join(AREAS)}")
    if not 0 <= limit <= MOST_HITS:
        raise InputError(f"at most {MOST_HITS:,} hits can be listed in each area")
    wanted = {AREAS.index(area) for area in areas or AREAS}
    forms: tuple[tuple[str, bytes], ...] = ()
    if isinstance(value, int):
        number = _check_number(value, span, width)
    elif (span, width) != (1, 8):
        raise InputError("a span and a width are for numbers, not for text")
    else:
        forms, number = _forms(value), 0
        wanted.discard(AREAS.index("registers"))
    with context.paused():
        raw = _core.search_memory(
            context.session, forms, number, span, width, sum(1 << bit for bit in wanted), limit
        )
        addresses = [each.address for each in raw.hits if each.address]
        owners, problems = find_owners_of_all(context, addresses, HeapEffort.BY_WALK)
        hits = [replace(each, owners=owners.get(each.address or 0, ())) for each in raw.hits]
        of_threads = ("registers", "stacks")
        if any(each.area in of_threads for each in hits):
            traces = _core.stacks_backtraces(context.session, True, False, False, 0, None)
            problems += traces.problems
            hits = [_with_thread(h, traces.threads) if h.area in of_threads else h for h in hits]
    total = sum(count.hits for count in raw.counts)
    return Occurrences((*raw.problems, *problems), tuple(hits), raw.counts, total, raw.bytes)
