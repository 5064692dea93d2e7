"""A thread's registers and the top of its stack, or any words: `vm.registers()`, `vm.examine()`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe import _core
from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING, NamedTuple
from hsprobe.errors import InputError
from hsprobe.heap.addresses import HeapEffort, find_owners_of_all
from hsprobe.records import Address, Problem, Result
from hsprobe.stacks.choice import thread_choice

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.heap.records import Owner
    from hsprobe.heap.views import View
    from hsprobe.stacks.backtraces import Backtrace

MOST_WORDS = 1 << 16


class RawWord(NamedTuple):
    name: str | None
    address: Address | None
    value: Address
    decoded: Address | None
    form: str | None
    object: View | None


class RawWords(NamedTuple):
    words: tuple[RawWord, ...]
    problems: tuple[Problem, ...]


class RawRegisters(NamedTuple):
    thread: Backtrace
    frame: int
    signal: int
    registers: tuple[RawWord, ...]
    stack: tuple[RawWord, ...]
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class Encoded:
    """An inference: the object that a value stands for, if it is a reference and no mere number."""

    form: str  # "compressed oop", or "reference" for one with a colour or to an old copy
    address: Address
    owners: tuple[Owner, ...]


@dataclass(frozen=True)
class Word:
    name: str | None  # of a register
    address: Address | None  # in memory
    value: Address
    owners: tuple[Owner, ...]  # as `whatis` gives them; empty if nothing is mapped there
    if_encoded: Encoded | None
    object: View | None  # if one starts at `if_encoded`'s address, or else at the value


@dataclass(frozen=True)
class Registers(Result):
    thread: Backtrace
    frame: int  # the one that the registers are of; those before it only report the signal
    signal: int | None  # the fault that stopped it there
    registers: tuple[Word, ...]  # the pc first
    stack: tuple[Word, ...]  # from the sp up

    def __getitem__(self, name: str) -> Word:
        return {word.name: word for word in self.registers}[name]


@dataclass(frozen=True)
class Words(Result):
    words: tuple[Word, ...]

    def __iter__(self) -> Iterator[Word]:
        return iter(self.words)


def _explained(
    context: Context, words: Sequence[RawWord], search_heap: bool
) -> tuple[tuple[Word, ...], tuple[Problem, ...]]:
    effort = HeapEffort.BY_HEADER_OR_WALK if search_heap else HeapEffort.BY_HEADER
    addresses = [each for word in words for each in (word.value, word.decoded) if each]
    owners, problems = find_owners_of_all(context, addresses, effort)

    def explained(word: RawWord) -> Word:
        encoded = None
        if word.decoded and word.form:
            encoded = Encoded(word.form, word.decoded, owners[word.decoded])
        found = owners.get(word.value, ())
        return Word(word.name, word.address, word.value, found, encoded, word.object)

    return tuple(map(explained, words)), problems


def read_registers(
    context: Context, thread: int | str | None, words: int, search_heap: bool, host_id: bool
) -> Registers:
    if not 0 <= words <= MOST_WORDS:
        raise InputError(f"ask for 0 to {MOST_WORDS:,} words of the stack")
    with context.paused():
        raw = _core.read_registers(context.session, thread_choice(thread, host_id), words)
        every, problems = _explained(context, (*raw.registers, *raw.stack), search_heap)
    return Registers(
        *((*raw.problems, *problems), raw.thread, raw.frame, raw.signal or None),
        *(every[: len(raw.registers)], every[len(raw.registers) :]),
    )


def read_words(context: Context, address: int, count: int, search_heap: bool) -> Words:
    if not 0 < count <= MOST_WORDS:
        raise InputError(f"ask for 1 to {MOST_WORDS:,} words")
    if not 0 <= address < 1 << 64:
        raise InputError(f"{address:#x} is not a possible address")
    with context.paused():
        raw = _core.read_words(context.session, address, count)
        words, problems = _explained(context, raw.words, search_heap)
    return Words((*raw.problems, *problems), words)
