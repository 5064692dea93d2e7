"""Class loaders, with what they have of metaspace and of the heap."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._dataclasses import dataclass
from hsprobe.heap.holders import HeldPath
from hsprobe.records import Address, Result


@dataclass(frozen=True)
class Sizes:
    """Of one loader, or of several together."""

    classes: int  # with array and hidden classes
    metaspace: int | None  # in use: jcmd's BlockSz. None if it could not be read
    metaspace_chunks: int | None  # set aside: jcmd's ChunkSz
    retained: int  # by a loader or by one of its classes, with no byte counted twice


@dataclass(frozen=True)
class Loader(Sizes):
    """A java.lang.ClassLoader, or the bootstrap loader, whose address and class are None."""

    address: Address | None
    class_name: str | None
    name: str | None
    parent: Address | None
    hidden_classes: int
    reachable: bool  # if not, a collection may unload it
    evidence: str | None  # that it was discarded, as in Kept


@dataclass(frozen=True)
class LoaderClass(Sizes):
    """The loaders whose classes have one name."""

    class_name: str | None
    count: int
    unreachable: int


@dataclass(frozen=True)
class Duplicate:
    """A class that several loaders have defined."""

    name: str
    count: int
    loader_class: str | None  # None if they are of several classes


@dataclass(frozen=True)
class Kept(Sizes):
    """Reachable loaders of one class whose paths end alike. That they were discarded is inferred.

    The evidence is "stopped" (by Tomcat), "closed" (a URLClassLoader), "replaced" (a newer loader
    of that class has defined most of the same classes) or "numerous" (100 or more of that class).
    """

    class_name: str
    evidence: str
    count: int
    address: Address  # of the oldest
    example_class: str | None  # one that it defined
    path: HeldPath  # to it


@dataclass(frozen=True)
class Loaders(Result):
    """Each list has the most metaspace, or the highest count, first."""

    loaders: tuple[Loader, ...]
    by_class: tuple[LoaderClass, ...]
    duplicates: tuple[Duplicate, ...]
    kept: tuple[Kept, ...]  # up to the limit
    kept_count: int
    total: Sizes
    max_metaspace: int | None  # -XX:MaxMetaspaceSize, if it is set
    partial: bool  # some of the heap or its roots could not be read, so any size may be wrong

    def __iter__(self) -> Iterator[Loader]:
        return iter(self.loaders)
