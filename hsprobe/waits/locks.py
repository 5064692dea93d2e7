"""Links threads through what has an owner: Java's and the C library's locks, and joins."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.waits.activity import short_class
from hsprobe.waits.evidence import field
from hsprobe.waits.model import Actor, Resource
from hsprobe.waits.threads import Graph, start_of

if TYPE_CHECKING:
    from hsprobe.stacks.records import Lock

OWNED = ("monitor", "lock", "read-write lock", "class initialization", "synchronizer")
# What a thread can hold while others want it.
HELD_KINDS = frozenset((*OWNED, "mutex", "native read-write lock"))
SYNCS = ("$NonfairSync", "$FairSync", "$Sync")


def class_label(class_name: str) -> str:
    """A lock goes by its public class, and not by the synchronizer inside it."""
    name = short_class(class_name)
    return next((name.removesuffix(each) for each in SYNCS if name.endswith(each)), name)


def wait_for(resource: Resource, waiters: Sequence[Actor], doing: str) -> None:
    for each in waiters:
        each.doing, each.goes_on = doing, False
        each.link(resource, "waits")


def _wants_to_read(actor: Actor) -> bool:
    return any(frame.method.class_name.endswith("$ReadLock") for frame in actor.frames[:10])


def _next_in_line(graph: Graph, lock: Lock) -> Actor | None:
    if lock.kind != "synchronizer":
        return None
    thread = field(graph.evidence.object(lock.object), "head", "next", "waiter|thread")
    return graph.by_object.get(thread.address_) if thread else None


def _link_holders(graph: Graph, lock: Lock, resource: Resource) -> None:
    if lock.owner:
        resource.link(graph.actor(lock.owner), "owner")
    for reader in lock.readers:
        resource.link(graph.actor(reader), "reader")
    absent = lock.absent_owner
    if absent and (absent.has_ended or (absent.id is None and graph.dump.searched_heap)):
        name = (
            f'"{absent.name}"'
            if absent.name
            else f"thread #{absent.id}"
            if absent.id
            else "a thread"
        )
        resource.link(graph.ended(name), "owner" if lock.state is None else "reader")
    if resource.links or absent or lock.is_owner_unknown:
        return
    # It is free, and the first in its queue has been woken. A virtual thread needs a carrier too.
    first = _next_in_line(graph, lock)
    if first and first.doing == "carrier":
        resource.link(first, "queue")
    else:
        resource.goes_on = True


def _add_lock(graph: Graph, lock: Lock) -> None:
    # One that has just taken it is still in the frames that ask for it.
    waiters = [graph.actor(each) for each in lock.blocked if each != lock.owner]
    if lock.owner and len(waiters) < len(lock.blocked):
        graph.actor(lock.owner).doing, graph.actor(lock.owner).goes_on = "running", True
    if not waiters:
        return
    is_class = lock.kind == "class initialization"
    label = lock.class_name if is_class else class_label(lock.class_name)
    kind = "lock" if lock.role == "synchronizer" else lock.role
    resource = graph.add(Resource(kind, label, lock.object, lock.state))
    _link_holders(graph, lock, resource)
    if lock.role == "read-write lock" and not lock.owner and resource.links:
        # Readers could share it, and wait only because a writer is queued before them.
        readers = [each for each in waiters if _wants_to_read(each)]
        waiters = [each for each in waiters if not _wants_to_read(each)]
        if readers:
            shared = graph.add(Resource(kind, f"read lock of the {label}", lock.object))
            resource.label = f"write lock of the {label}"
            first = _next_in_line(graph, lock)
            if first and first in waiters:
                shared.link(first, "queue")
            shared.goes_on = not shared.links
            wait_for(shared, readers, "lock")
    wait_for(resource, waiters, "class" if is_class else "lock")


def is_owned(lock: Lock) -> bool:
    """A synchronizer of another class is a lock only if it names an owner."""
    is_unknown = lock.role == "synchronizer" and not (lock.owner or lock.absent_owner)
    return lock.role in OWNED and not is_unknown


def _add_virtual_join(graph: Graph, actor: Actor) -> None:
    """It waits on a latch, and only its frames say for which thread."""
    joins = (frame for frame in actor.frames if frame.method.name == "joinNanos")
    frame = next(joins, None)
    joined = graph.evidence.receiver(start_of(graph, actor), frame) if frame else None
    if joined and joined.address_ in graph.by_object:
        actor.link(graph.by_object[joined.address_], "joins")


def _add_native_locks(graph: Graph) -> None:
    made: dict[int, Resource] = {}
    for actor in graph.by_os_id.values():
        wait = actor.native
        if not wait or not wait.lock or actor.links:
            continue
        owner = graph.by_os_id.get(wait.owner)
        if wait.kind == "thread end":
            if owner and actor.thread:  # the launcher's thread always waits so for `main`
                actor.doing = "join"
                actor.link(owner, "joins")
            continue
        address = wait.lock.address
        if address not in made:
            is_mutex = wait.kind == "mutex"
            label = "pthread mutex" if is_mutex else "pthread read-write lock"
            kind = "mutex" if is_mutex else "native read-write lock"
            if wait.place and wait.place.module == "libjvm.so":
                kind = "VM mutex"  # the VM holds these across its own pauses
            where = f"{wait.lock} in {wait.lock.module}" if wait.lock.function else str(wait.lock)
            made[address] = graph.add(Resource(kind, label, address, where or None))
            if wait.owner and not owner and graph.native.has_all_ids:
                owner = graph.ended(f"the thread with nid {wait.owner}")
            if owner:
                made[address].link(owner, "owner")
            made[address].goes_on = is_mutex and not wait.owner  # it is changing hands
        wait_for(made[address], [actor], "mutex")


def add_locks(graph: Graph) -> None:
    for lock in graph.dump.locks:
        with graph.evidence.part("who holds some locks"):
            if lock.blocked and (is_owned(lock) or lock.kind == "monitor"):
                _add_lock(graph, lock)
            for waiter in lock.waiting if lock.joined else ():
                actor = graph.actor(waiter)
                if lock.joined and actor.doing == "join":
                    actor.link(graph.actor(lock.joined), "joins")
    for actor in graph.listed:
        if actor.doing == "latch" and any(f.method.name == "joinNanos" for f in actor.frames[:12]):
            actor.doing = "join"
            with graph.evidence.part("which threads some others join"):
                _add_virtual_join(graph, actor)
    _add_native_locks(graph)
