"""The Java heap: `vm.heap`."""

from __future__ import annotations

import os
import sys
import time

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import InputError
from hsprobe.files import output_file
from hsprobe.heap.batches import Reader
from hsprobe.heap.records import Dump
from hsprobe.heap.views import TYPE_NAMES

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.files import StrPath
    from hsprobe.heap.diff import Diff, HasHeap
    from hsprobe.heap.leaks import Leaks
    from hsprobe.heap.loaders import Loaders
    from hsprobe.heap.objects import JavaObject, Objects
    from hsprobe.heap.paths import RootPath
    from hsprobe.heap.records import Audit, Histogram, Regions
    from hsprobe.heap.retained import Dominators, Referrers, RetainedHistogram, Retention
    from hsprobe.heap.sql import Table
    from hsprobe.heap.threads import RetainingThreads
    from hsprobe.heap.views import Inspection
    from hsprobe.heap.waste import Waste
    from hsprobe.history.throwables import HeapExceptions


def vm_class_name(name: str) -> bytes:
    """`int[]` and `a.B[][]` as the VM spells them, in its own kind of UTF-8."""
    element = name.removesuffix("[]" * name.count("[]"))
    if element != name:
        codes = {text: code for code, text in TYPE_NAMES.items()}
        name = "[" * name.count("[]") + codes.get(element, f"L{element};")
    units = name.encode("utf-16-le", "surrogatepass")
    halves = "".join(map(chr, memoryview(units).cast("H")))
    return halves.encode("utf-8", "surrogatepass").replace(b"\0", b"\xc0\x80")


class Heap:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._session = context.session
        self.reader = Reader(context)

    def regions(self) -> Regions:
        """The collector's generations, regions or pages, with their use."""
        return _core.heap_regions(self._session)

    def histogram(self, *, live: bool = False) -> Histogram:
        """With `live`, only what is reachable from the roots, through referents too.

        >>> largest = vm.heap.histogram().classes[0]
        >>> largest.name, largest.instances, largest.bytes
        ('[B', 15445, 1016688)
        """
        return _core.heap_histogram(self._session, live)

    def objects(self, class_name: str, *, subclasses: bool = False, live: bool = False) -> Objects:
        """Those of each loaded class of that name.

        >>> sorted(str(each.name) for each in vm.heap.objects("java.lang.ThreadGroup"))
        ['InnocuousThreadGroup', 'main', 'system']
        """
        from hsprobe.heap.objects import Objects

        found = _core.heap_find(self._session, vm_class_name(class_name), subclasses, live, False)
        return Objects(found.problems, self, found.addresses, found.words)

    def exceptions(self, *, live: bool = False, limit: int | None = None) -> HeapExceptions:
        """The Throwables, grouped by class, message and top frame, the largest group first.
        Without `live`, those that were caught and dropped count too, until they are collected."""
        if limit is not None and limit < 0:
            raise InputError("the limit cannot be negative")
        return _core.heap_exceptions(self._session, live, sys.maxsize if limit is None else limit)

    def object(self, address: int) -> JavaObject:
        """The object that starts at the address, with its fields as attributes."""
        from hsprobe.heap.objects import JavaObject

        return JavaObject(self, self.inspect(address, depth=0, characters=0).object.address)

    def java_class(self, name: str) -> JavaObject:
        """The java.lang.Class, whose attributes include the class's static fields."""
        mirrors = _core.heap_find(self._session, vm_class_name(name), False, False, True).addresses
        if len(mirrors) > 1:
            listed = ", ".join(map(hex, mirrors))
            raise InputError(f"several loaders define {name}. Its Class objects are {listed}")
        return self.object(mirrors[0])

    def find(self, name: str) -> JavaObject:
        """The object that a class's name and then fields and indices lead to.

        >>> vm.heap.find("System.out").class_name_
        'java.io.PrintStream'
        """
        from hsprobe.heap.statics import follow

        return self._context.briefly(lambda: follow(self, name))

    def inspect(
        self,
        address: int,
        *,
        depth: int = 1,
        first: int = 0,
        limit: int = 20,
        characters: int = 200,
    ) -> Inspection:
        """`depth` levels of objects, with up to `limit` elements of each array: the raw fields."""
        return _core.heap_inspect(self._session, address, depth, first, limit, characters, False)

    def content(
        self,
        address: int,
        *,
        depth: int = 1,
        first: int = 0,
        limit: int = 20,
        characters: int = 200,
    ) -> Inspection:
        """As `inspect`, but the JDK's collections, builders, boxes and so on by their content."""
        return _core.heap_inspect(self._session, address, depth, first, limit, characters, True)

    def path_from_root(self, address: int) -> RootPath:
        """The shortest strong path if there is one, otherwise the shortest of any kind."""
        return _core.heap_path(self._session, address)

    def sql(self, query: str, *, live: bool = False) -> Table:
        """Run one SELECT. Each class is a table; with `live`, of its reachable objects only."""
        if "\0" in query:
            raise InputError("the query holds a NUL character")
        return _core.heap_sql(self._session, query.encode("utf-8", "surrogatepass"), live)

    def waste(self, *, limit: int = 10) -> Waste:
        """Duplicates, unused capacity and boxes, with the `limit` largest groups of each kind."""
        return _core.heap_waste(self._session, limit)

    def dominators(
        self, address: int | None = None, *, limit: int = 20, depth: int = 1
    ) -> Dominators:
        """The `limit` largest objects that this one dominates directly, or that no object does.

        This and the next few need the reference graph. It is computed once for a core, and on a
        live process once for each pause: ask inside one `with vm.paused()`.
        """
        if address == 0:
            raise InputError("0x0 is null, and no object")
        if min(limit, depth) < 0:
            raise InputError("the limit and the depth cannot be negative")
        return _core.heap_dominators(self._session, address or 0, limit, depth)

    def retention(self, address: int) -> Retention:
        """The object's retained size, and its immediate dominator."""
        return _core.heap_retention(self._session, address)

    def retained_histogram(self) -> RetainedHistogram:
        """The reachable objects by class, those that retain the most first."""
        return _core.heap_retained_histogram(self._session)

    def referrers(self, address: int, *, limit: int = 100) -> Referrers:
        """The references to the object from reachable objects and from roots, with their fields."""
        if limit < 0:
            raise InputError("the limit cannot be negative")
        return _core.heap_referrers(self._session, address, limit)

    def referring_objects(self, address: int) -> Objects:
        """Each reachable object that refers to this one."""
        from hsprobe.heap.objects import Objects

        found = _core.heap_referring_objects(self._session, address)
        return Objects(found.problems, self, found.addresses, found.words)

    def leaks(self) -> Leaks:
        """Where memory piles up, largest first, each with its content and its path from a root."""
        return _core.heap_leaks(self._session)

    def loaders(self, *, limit: int = 10) -> Loaders:
        """Every class loader, and the paths to `limit` groups of those that seem discarded."""
        if limit < 0:
            raise InputError("the limit cannot be negative")
        return _core.heap_loaders(self._session, limit)

    def threads(self, *, search_heap: bool = True) -> RetainingThreads:
        """Those of `vm.stacks.threads()`, each with what it retains, the most first."""
        from hsprobe.heap.threads import read_threads

        return self._context.briefly(lambda: read_threads(self._session, search_heap))

    def diff(
        self, baseline: HasHeap | StrPath, *, live: bool | None = None, paths: int = 10
    ) -> Diff:
        """Growth since another Vm, by class and by holder, or by class since a saved histogram.

        Garbage counts if the baseline's does, unless `live` says otherwise. The first `paths`
        holders come with a path from a root.
        """
        from hsprobe.heap import diff
        from hsprobe.heap.baseline import load

        if isinstance(baseline, (str, os.PathLike)):
            saved = load(os.fspath(baseline))
            now = self.histogram(live=saved.live if live is None else live)
            return diff.compare(saved, diff.counts_of(now), now.problems)
        other = baseline.heap
        with other._context.paused(), self._context.paused():
            before, now = (each.histogram(live=live is not False) for each in (other, self))
            problems = diff.of_baseline(before.problems) + now.problems
            by_class = diff.compare(diff.counts_of(before), diff.counts_of(now), problems)
            return diff.with_holders(by_class, other._session, self._session, paths)

    def dump(
        self, path: StrPath, *, live: bool = False, force: bool = False, redact: bool = False
    ) -> Dump:
        """Write an HPROF file, gzipped if its name ends in `.gz`. `redact` blanks strings and
        primitive arrays."""
        name = os.fspath(path)
        with output_file(name, force=force) as file:
            now = time.time_ns() // 10**6
            totals = _core.heap_dump(
                self._session, file.fileno(), name.endswith(".gz"), live, redact, now
            )
        return Dump(**vars(totals), path=name, redacted=redact)

    def audit(self) -> Audit:
        """Reads every object, and gives what the rules of `check --heap` report."""
        return _core.heap_audit(self._session)
