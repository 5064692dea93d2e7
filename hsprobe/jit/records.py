"""Method profiles and the code cache."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._dataclasses import dataclass
from hsprobe._typing import Any
from hsprobe.records import Address, Problem, Result
from hsprobe.stacks.records import CompileTask, Method

MODIFIERS = {
    "public": 0x1,
    "private": 0x2,
    "protected": 0x4,
    "abstract": 0x400,
    "static": 0x8,
    "final": 0x10,
    "synchronized": 0x20,
    "native": 0x100,
    "strictfp": 0x800,
    "bridge": 0x40,
    "varargs": 0x80,
    "synthetic": 0x1000,
}


def _unless_negative(number: int) -> int | None:
    return None if number < 0 else number


@dataclass(frozen=True)
class SeenType:
    name: str
    count: int
    probability: float


@dataclass(frozen=True)
class Site:
    """A call, a cast, an instanceof or a store into an array of objects."""

    method: Method
    bci: int
    line: int | None
    bytecode: str
    target: str | None  # the method or class that it names
    count: int
    morphism: int  # the types that found no row count as one; 0 if there is no receiver to choose
    is_megamorphic: bool
    may_have_more: bool  # its rows are full, and the VM does not always count what overflows here
    others: int  # of `count`, those whose type was not recorded
    types: tuple[SeenType, ...]  # the most frequent first
    saw_null: bool
    has_trapped: bool


def site(*, line: int, **rest: Any) -> Site:
    return Site(line=_unless_negative(line), **rest)


@dataclass(frozen=True)
class Way:
    label: str  # "taken", "not taken", "case 3" or "default"
    target_bci: int
    target_line: int | None
    count: int
    probability: float


def way(*, target_line: int, **rest: Any) -> Way:
    return Way(target_line=_unless_negative(target_line), **rest)


@dataclass(frozen=True)
class Branch:
    bci: int
    line: int | None
    bytecode: str
    count: int
    ways: tuple[Way, ...]
    has_trapped: bool


def branch(*, line: int, **rest: Any) -> Branch:
    return Branch(line=_unless_negative(line), **rest)


@dataclass(frozen=True)
class Version:
    """One compilation of a method, as long as it is in the code cache."""

    address: Address
    size: int
    compile_id: int
    tier: int
    osr_bci: int | None  # if it is for entering a running loop
    state: str  # "in use", "not entrant" or "being installed"


def version(*, osr_bci: int, **rest: Any) -> Version:
    return Version(osr_bci=_unless_negative(osr_bci), **rest)


@dataclass(frozen=True)
class CompiledMethod(Version):
    method: Method
    code_start: Address
    code_end: Address


def compiled_method(
    version: Version, method: Method, code_start: Address, code_end: Address
) -> CompiledMethod:
    return CompiledMethod(**vars(version), method=method, code_start=code_start, code_end=code_end)


@dataclass(frozen=True)
class CompiledMethods(Result):
    methods: tuple[CompiledMethod, ...]  # by compile id

    def __iter__(self) -> Iterator[CompiledMethod]:
        return iter(self.methods)


@dataclass(frozen=True)
class Trap:
    reason: str
    count: int  # the VM stops at 255


@dataclass(frozen=True)
class MethodProfile:
    method: Method
    access_flags: int
    modifiers: tuple[str, ...]
    max_locals: int
    max_stack: int
    invocations: int
    backedges: int
    counts_overflowed: bool
    has_profile: bool
    decompiles: int
    versions: tuple[Version, ...]  # the oldest first
    traps: tuple[Trap, ...]
    sites: tuple[Site, ...]
    branches: tuple[Branch, ...]


def method_profile(*, versions: tuple[Version, ...], **rest: Any) -> MethodProfile:
    return MethodProfile(
        modifiers=tuple(name for name, bit in MODIFIERS.items() if rest["access_flags"] & bit),
        versions=tuple(sorted(versions, key=lambda each: each.compile_id)),
        **rest,
    )


@dataclass(frozen=True)
class Profiles(Result):
    methods: tuple[MethodProfile, ...]  # several if the name is overloaded
    sites: tuple[Site, ...]  # of them all

    def __iter__(self) -> Iterator[MethodProfile]:
        return iter(self.methods)


def profiles(problems: tuple[Problem, ...], methods: tuple[MethodProfile, ...]) -> Profiles:
    return Profiles(problems, methods, tuple(each for method in methods for each in method.sites))


@dataclass(frozen=True)
class Sites(Result):
    sites: Sequence[Site]  # the busiest first

    def __iter__(self) -> Iterator[Site]:
        return iter(self.sites)


@dataclass(frozen=True)
class CodeHeap:
    name: str
    start: Address
    reserved: int
    committed: int
    used: int
    largest_free: int
    blobs: int
    methods: int
    not_entrant: int


@dataclass(frozen=True)
class Tier:
    tier: int  # 0 for the wrappers of native methods
    methods: int
    bytes: int


@dataclass(frozen=True)
class Queue:
    name: str
    tasks: tuple[CompileTask, ...]


@dataclass(frozen=True)
class CompilerThread:
    name: str | None
    address: Address
    task: CompileTask | None
    is_crashed: bool


@dataclass(frozen=True)
class CodeCache(Result):
    heaps: tuple[CodeHeap, ...]
    tiers: tuple[Tier, ...]
    compilation: str | None  # "enabled", "stopped" while the cache is full, or "disabled"
    queues: tuple[Queue, ...]
    compiler_threads: tuple[CompilerThread, ...]
