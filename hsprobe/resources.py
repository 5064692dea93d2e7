"""The measures that tell whether a resource ran out: `vm.resources`. `report` judges by them."""

from __future__ import annotations

from hsprobe import _core
from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING
from hsprobe.records import Address, Result

if TYPE_CHECKING:
    from collections.abc import Iterable

    from hsprobe.context import Context


@dataclass(frozen=True)
class Holding:
    """The things of one name in one place."""

    name: str
    place: str | None
    count: int
    bytes: int  # 0 where they have no size


def rows_of(rows: tuple[Holding, ...]) -> tuple[Holding, ...]:
    return rows


@dataclass(frozen=True)
class Counts(Result):
    """Each is None where this VM does not tell it."""

    # OutOfMemoryErrors that the VM or JNI threw. HotSpot calls the first "java_heap_errors", but
    # counts a thread that could not start there too, and up to JDK 17 some errors of metaspace.
    other_errors: int | None
    metaspace_errors: int | None
    class_space_errors: int | None
    reported_errors: int | None  # 1 once the heap or metaspace has refused a request, or else 0
    stack_overflows: int | None
    os_threads: int | None
    mappings: int | None


@dataclass(frozen=True)
class ClassNames(Result):
    count: int  # without array classes
    repeated: int  # of those, the ones whose name at least two others have
    # By name, with `*` for what a generator numbers. The place is the class of their loader, or ""
    # for the bootstrap loader. The largest 100.
    families: tuple[Holding, ...]


@dataclass(frozen=True)
class CodeUse(Result):
    used: int
    reserved: int
    times_full: int | None  # how often a request did not fit
    compilation: str | None  # as in `vm.jit.code()`
    # Compiled methods as in `ClassNames.families`; other blobs by the VM's name, with no place.
    contents: tuple[Holding, ...]


@dataclass(frozen=True)
class JniUse(Result):
    globals: int
    weak_globals: int
    locals: int
    # By class, and by "global", "weak global" or the thread. Beyond 20,000 references the counts
    # are estimated from a sample.
    contents: tuple[Holding, ...]


@dataclass(frozen=True)
class Descriptors(Result):
    """Those that Java objects have open, dead objects included, and glibc's directory streams,
    whose holder is named "DIR" once they have no Java object."""

    count: int
    highest: int
    holders: tuple[Holding, ...]  # by class, and by what keeps the object alive: None if nothing


@dataclass(frozen=True)
class WeaklyHeld(Result):
    bytes: int


@dataclass(frozen=True)
class Refusal:
    address: Address  # of one such error
    class_name: str
    phrase: str
    count: int


@dataclass(frozen=True)
class Refusals(Result):
    refusals: tuple[Refusal, ...]


class Resources:
    def __init__(self, context: Context) -> None:
        self._context = context  # keeps the layouts alive, which the session holds weakly
        self._session = context.session

    def counts(self) -> Counts:
        """The errors that the VM has thrown, and the numbers of threads and mappings."""
        return _core.resource_counts(self._session)

    def classes(self) -> ClassNames:
        """The loaded classes by name, which shows those that are generated or loaded again."""
        return _core.resource_classes(self._session)

    def weakly_held(self) -> WeaklyHeld:
        """How much of the reachable heap only soft, weak, final or phantom references lead to."""
        return _core.resource_weakly_held(self._session)

    def refusals(self, phrases: Iterable[str]) -> Refusals:
        """The heap's VirtualMachineErrors and IOExceptions whose messages contain a phrase."""
        return _core.resource_refusals(self._session, "\n".join(filter(None, phrases)))

    def code(self, *, contents: bool = False) -> CodeUse:
        """How full the code cache is. `contents` adds whose code fills it."""
        return _core.resource_code(self._session, contents)

    def jni(self, *, contents: bool = False) -> JniUse:
        """How many JNI references there are. `contents` adds what they refer to."""
        return _core.resource_jni(self._session, contents)

    def descriptors(self, *, holders: bool = False) -> Descriptors:
        """The open file descriptors that Java knows of. `holders` searches the heap for those."""
        return _core.resource_descriptors(self._session, holders)
