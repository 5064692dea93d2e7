"""The wait graph as it is worked on: threads, what they wait for, and which of them can go on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from hsprobe._dataclasses import dataclass, field
from hsprobe._typing import TYPE_CHECKING, NamedTuple
from hsprobe.waits.activity import PHRASES, Activity, frame_text, short_method
from hsprobe.waits.evidence import NativeWait, Start

if TYPE_CHECKING:
    from hsprobe.records import Address
    from hsprobe.stacks.records import Frame, Thread

NAMES_SHOWN, LONG_NAME = 3, 20
# A thread that sleeps for less than this is taken to be at work.
LONG_SECONDS = 10
NO_FRAMES = Activity(None, None, None, False)
YEAR = 365 * 86400


class Link(NamedTuple):
    target: Vertex
    kind: str  # as in a WaitEdge
    is_inferred: bool = False


@dataclass(eq=False, repr=False)
class Vertex:
    links: list[Link] = field(default_factory=list, init=False)
    sources: list[Vertex] = field(default_factory=list, init=False)  # they link to it
    needs_all: bool = field(default=True, init=False)  # of its links, or else any one will do
    goes_on: bool = field(default=False, init=False)  # by itself, or through its links

    def link(self, target: Vertex, kind: str, *, is_inferred: bool = False) -> None:
        self.links.append(Link(target, kind, is_inferred))
        target.sources.append(self)


@dataclass(eq=False, repr=False)
class Actor(Vertex):
    """A thread, of Java's or not."""

    name: str  # quoted
    thread: Thread | None = None
    native: NativeWait | None = None
    start: Start = field(default_factory=Start)
    activity: Activity = NO_FRAMES
    doing: str = "unknown"  # one of PHRASES
    remaining: float | None = None  # seconds until its timeout, at the least
    pool: ThreadPool | None = None
    ended: bool = False
    stream: str | None = None  # "stdout" or "stderr", if it is writing to that

    @property
    def frames(self) -> Sequence[Frame]:
        return self.thread.frames if self.thread else ()

    @property
    def is_timed(self) -> bool:
        return bool(self.thread and self.thread.state == "TIMED_WAITING")

    def is_in(self, method: str) -> bool:
        return any(str(frame.method) == method for frame in self.frames)

    @property
    def awaited(self) -> Resource | None:
        target = self.links[0].target if self.links else None
        return target if isinstance(target, Resource) else None

    @property
    def place(self) -> Frame | None:
        index = self.activity.place
        return None if index is None else self.frames[index]

    @property
    def method(self) -> str:
        """Where it is, in a word."""
        index = self.activity.place if self.activity.lender is None else self.activity.lender
        return (
            self.native_place or "native code"
            if index is None
            else short_method(self.frames[index])
        )

    @property
    def native_place(self) -> str | None:
        """Its innermost function outside the C library."""
        frame = self.native.place if self.native else None
        if frame and frame.function:
            return f"{frame.function} ({frame.module})"
        return str(frame) if frame else None

    @property
    def where(self) -> str:
        """With a comma before it, unless nothing is known."""
        native = self.native_place
        is_native = native and (not self.frames or self.doing in ("mutex", "native"))
        return f", in {native}" * bool(is_native) + (
            f", at {frame_text(self.place)}" if self.place else ""
        )

    @property
    def phrase(self) -> str:
        """Follows "is"."""
        if self.doing == "sleep" and self.remaining and self.remaining >= LONG_SECONDS:
            is_endless = self.remaining > YEAR
            return (
                "sleeping for good"
                if is_endless
                else f"sleeping for {duration(self.remaining)} more"
            )
        if self.stream and self.doing == "file write":
            return f"blocked writing to {self.stream}"
        if self.doing == "idle" and self.pool:
            return "idle in its pool"
        if self.activity.lender is not None and self.doing not in ("running", "lock", "sleep"):
            return f"waiting in {self.method}"
        return PHRASES[self.doing]

    @property
    def handle(self) -> str | None:
        """As `bt` takes it."""
        if self.thread and self.thread.is_virtual:
            return f"'#{self.thread.id}'"
        os_id = self.thread.os_id if self.thread else self.native and self.native.os_id
        return str(os_id) if os_id else None


@dataclass(eq=False, repr=False)
class Resource(Vertex):
    kind: str  # as in a WaitNode
    label: str
    address: Address | None = None
    state: str | None = None
    notes: list[str] = field(default_factory=list)  # evidence, should it be a cause
    users: list[Actor] = field(default_factory=list)  # other threads that refer to it
    is_orphan: bool = False  # a task that no thread runs and no pool has queued
    unheld: int | None = None  # of what a pool has lent, how much no thread refers to
    noun: str = "permit"  # for what it lends

    @property
    def name(self) -> str:
        if self.kind == "class initialization":
            return f"the initialization of {self.label}"
        what = {"monitor": f"monitor of the {self.label}"}.get(self.kind, self.label)
        return f"the {what}" + (f" at {self.address:#x}" if self.address else "")

    @property
    def waiters(self) -> list[Actor]:
        return [each for each in self.sources if isinstance(each, Actor)]


@dataclass(eq=False, repr=False)
class ThreadPool(Resource):
    class_name: str | None = None
    workers: list[Actor] = field(default_factory=list)
    limit: int | None = None
    can_grow: bool = False
    queued: int | None = None
    tasks: Sequence[int] = ()  # the first that are queued
    queue: Address | None = None
    has_all_tasks: bool = False
    has_schedule: bool = False  # tasks that will be due later
    # "executor", "server" (it runs requests alone), "event loop", "carriers" or "names"
    sort: str = "executor"

    @property
    def name(self) -> str:
        return f"the pool {self.label}"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def indefinite(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def some(actors: Sequence[Actor]) -> str:
    shown = 1 if actors and len(actors[0].name) > LONG_NAME else NAMES_SHOWN
    more = len(actors) - shown
    return ", ".join(each.name for each in actors[:shown]) + f" and {more} more" * (more > 0)


def by_place(actors: Iterable[Actor]) -> list[list[Actor]]:
    """Those that do one thing at one line, the most first."""
    groups: dict[tuple[str, str], list[Actor]] = {}
    for each in actors:
        groups.setdefault((each.doing, each.where), []).append(each)
    return sorted(groups.values(), key=lambda group: -len(group))


def spread_progress(vertices: Iterable[Vertex]) -> None:
    """Whatever waits only for what goes on will go on too."""
    work = [each for each in vertices if each.goes_on]
    met: Counter[Vertex] = Counter()
    while work:
        for source in work.pop().sources:
            met[source] += 1
            if not source.goes_on and (not source.needs_all or met[source] == len(source.links)):
                source.goes_on = True
                work.append(source)


def deadlocked(vertices: Iterable[Vertex], counts: Callable[[Vertex, Link], bool]) -> set[Vertex]:
    """Those that wait, through the links that count, only for each other or for such vertices."""
    vertices = list(vertices)
    stuck = {each for each in vertices if each.links and not each.goes_on}
    # How many more of its links may come loose before it does.
    spare: dict[Vertex, int] = {}
    dependents: dict[Vertex, list[Vertex]] = {}
    for each in stuck:
        firm = [link.target for link in each.links if counts(each, link) and link.target in stuck]
        spare[each] = len(firm) if each.needs_all else int(len(firm) == len(each.links))
        for target in firm:
            dependents.setdefault(target, []).append(each)
    work = [each for each in stuck if not spare[each]]
    while work:
        loose = work.pop()
        stuck.discard(loose)
        for each in dependents.get(loose, ()):
            spare[each] -= 1
            if spare[each] == 0:
                work.append(each)
    return stuck


def components(
    vertices: Sequence[Vertex], targets: Callable[[Vertex], list[Vertex]]
) -> Iterator[list[Vertex]]:
    """The strongly connected ones that hold a cycle, by Tarjan's algorithm without recursion."""
    order: dict[Vertex, int] = {}
    low: dict[Vertex, int] = {}
    open_: list[Vertex] = []
    for root in vertices:
        path = [] if root in order else [(root, iter(targets(root)))]
        while path:
            at, rest = path[-1]
            if at not in order:
                order[at] = low[at] = len(order)
                open_.append(at)
            target = next(rest, None)
            if target is None:
                path.pop()
                if path:
                    low[path[-1][0]] = min(low[path[-1][0]], low[at])
                if low[at] == order[at]:
                    members = [open_.pop()]
                    while members[-1] is not at:
                        members.append(open_.pop())
                    for each in members:
                        del low[each]
                    if len(members) > 1 or at in targets(at):
                        yield members[::-1]
            elif target not in order:
                path.append((target, iter(targets(target))))
            elif target in low:
                low[at] = min(low[at], order[target])


def closure(starts: Iterable[Vertex], step: Callable[[Vertex], Iterable[Vertex]]) -> list[Vertex]:
    """The starts and all that they lead to, the nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for at in found:
        for each in step(at):
            if each not in seen:
                seen.add(each)
                found.append(each)
    return found


def behind(causes: Iterable[Vertex]) -> list[Vertex]:
    """The causes, and whatever cannot go on before them."""
    return closure(causes, lambda at: (each for each in at.sources if not each.goes_on))


def count_threads(vertices: Iterable[Vertex]) -> int:
    """A carrier and its virtual thread are one."""
    return sum(
        isinstance(each, Actor) and not each.ended and each.doing != "carrying" for each in vertices
    )
