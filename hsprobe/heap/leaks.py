"""Leak suspects, each with a sentence that says what it is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import dropwhile

from hsprobe._dataclasses import dataclass, replace
from hsprobe._typing import Any
from hsprobe.heap.holders import HeldPath
from hsprobe.heap.paths import RootFrame, Step
from hsprobe.heap.views import View, type_name
from hsprobe.records import Address, Result, human_size

STEPS_NAMED = 6
# Steps that say less of a holder than the one before them.
JDK_INSIDES = ("Thread.", "ThreadLocal", "Executors$", "Collections$", "FutureTask.", "Atomic")


@dataclass(frozen=True)
class Content:
    """The objects of one class in a suspect."""

    class_name: str
    instances: int
    bytes: int
    retained: int  # by them, with one that another retains counted once


@dataclass(frozen=True)
class Suspect:
    """Where memory piles up. That it is a leak is an inference from its size."""

    kind: str  # "holder", or "group" for many objects of one class whose paths end alike
    description: str
    retained: int  # no byte counts for two suspects
    share: float  # of the reachable bytes
    retained_objects: int
    holds_others: bool  # it retains other suspects too, which its sizes leave out
    count: int  # of the objects in the group; 1 for a holder
    address: Address | None  # of the holder, or of a typical object of the group
    object: View | None  # the same; None if it is damaged
    inside: View | None  # a typical place further in that has most of the bytes
    contents: tuple[Content, ...]
    held_by: str  # the path in a few words
    root: str | None
    detail: str | None
    frame: RootFrame | None  # if a local holds it
    is_guess: bool  # the root may be stale
    strong: bool  # false if only referents lead to it
    path: tuple[Step, ...]  # from the root to `inside`, or else to `object`
    thread_local_field: str | None = None  # holds the ThreadLocal whose value the path passes


@dataclass(frozen=True)
class Leaks(Result):
    suspects: tuple[Suspect, ...]  # largest first
    reachable_objects: int
    reachable_bytes: int
    threshold: int  # the bytes that make a suspect in this heap
    partial: bool  # some of the heap or its roots could not be read, so any size may be wrong

    def __iter__(self) -> Iterator[Suspect]:
        return iter(self.suspects)


def _class_name(name: str) -> str:
    return type_name(name) if name.startswith("[") else name


def _place(view: View | None) -> str:
    """Its class and size, and none of its text: a report shows no string unless asked to."""
    if view is None:
        return "a damaged object"
    name = _class_name(view.class_name)
    if view.class_name == "java.lang.Class":
        return f"class {view.text}"
    if view.class_name.startswith("["):
        return name.replace("[]", f"[{view.length}]", 1)
    if view.count is None or view.kind == "builder":
        return name
    return f"{name} of {view.count:,} {'entries' if view.kind == 'map' else 'elements'}"


def _start(
    root: str | None, detail: str | None, frame: RootFrame | None, first: View | None
) -> str:
    if frame:
        local = f"local `{frame.local}`" if frame.local else "a value"
        return f'{local} of {frame.class_name}.{frame.method} in thread "{frame.thread}"'
    if root == "thread" and detail:
        return detail
    if root == "class":
        return _place(first)
    return f"a {root or 'damaged'} root" + f" ({detail})" * bool(detail)


def _held_by(start: str, path: Sequence[Step], *, in_full: bool = False) -> str:
    """From the last static field, since what leads to a class seldom matters."""
    words = [start]
    for before, step in zip(path, path[1:]):
        via = step.via or ""
        if not step.repeats:
            words.append("...")
        elif via.startswith("."):
            owner = before.object.class_name.rpartition(".")[2] if before.object else ""
            words.append(owner + via)
        elif via.startswith("[") or via in ("(element)", "(value)"):
            words[-1] += "[*]"
        elif via.startswith("("):
            words.append(via)
        else:
            words = [*words, via] if in_full and before is not path[0] else [via]
    if len(words) > STEPS_NAMED:
        words[2 : 3 - STEPS_NAMED] = ["..."]
    return " -> ".join(words)


def _leads_to_class(path: Sequence[Step], view: View | None) -> bool:
    """Whether the path goes through a class at or after the object, which then keeps it loaded."""
    objects = [step.object for step in path if step.object]
    onward = dropwhile(lambda each: not view or each.address != view.address, objects)
    return any(each.class_name == "java.lang.Class" for each in onward)


def suspect_from_parts(objects: int, **parts: Any) -> Suspect:
    path, view = parts["path"], parts["object"]
    start = _start(parts["root"], parts["detail"], parts["frame"], path[0].object if path else None)
    return Suspect(
        **parts,
        kind="group" if parts["count"] > 1 else "holder",
        description="",
        share=0.0,
        retained_objects=objects,
        address=view.address if view else None,
        held_by=_held_by(start, path, in_full=parts["count"] > 1 and _leads_to_class(path, view)),
    )


def _path_to_holder(suspect: Suspect) -> str | None:
    """None if the holder is a root, or the path that leads inside does not show it."""
    path = suspect.path
    for index, step in enumerate(path[1:], 1):
        if step.object and step.object.address == suspect.address:
            start = _start(suspect.root, suspect.detail, suspect.frame, path[0].object)
            return _held_by(start, path[: index + 1])
    return None


def path_in_words(path: HeldPath) -> str:
    """As a suspect's `held_by`. It shows no key or text."""
    first = path.steps[0].object if path.steps else None
    return _held_by(_start(path.root, path.detail, None, first), path.steps)


def holder_in_words(suspect: Suspect) -> str:
    """The field or the root that holds the suspect."""
    if suspect.thread_local_field:
        return f"the ThreadLocal {suspect.thread_local_field}"
    if suspect.count > 1 and suspect.object and suspect.root in ("thread", "frame"):
        return f"{suspect.count:,} {_class_name(suspect.object.class_name)}"
    path = (_path_to_holder(suspect) if suspect.count == 1 else None) or suspect.held_by
    steps = [step for step in path.split(" -> ") if step != "..."]
    own = [step for step in steps if not step.startswith(("(", *JDK_INSIDES))]
    return (own or steps)[-1].removesuffix("[*]")


def _sentence(suspect: Suspect, share: float, partial: bool) -> str:
    size = f"{human_size(suspect.retained)} ({share:.0%} of the reachable heap)"
    size += (
        " of what could be read" * partial + " apart from the other suspects" * suspect.holds_others
    )
    own = suspect.object.class_name if suspect.object else "damaged"
    others = [each for each in suspect.contents if suspect.count == 1 or each.class_name != own]
    mostly = ""
    if others and others[0].retained >= suspect.retained / 4:
        most = "mostly" if others[0].retained >= suspect.retained / 2 else "much of it"
        mostly = f", {most} in {others[0].instances:,} {_class_name(others[0].class_name)}"
    if suspect.count > 1:
        text = f"{suspect.count:,} {_class_name(own)} together retain {size}{mostly}"
        text += f"; a typical path is {suspect.held_by}"
    elif suspect.inside and (holder := _path_to_holder(suspect)):
        text = f"{holder} holds {_place(suspect.object)}, which retains {size}{mostly}"
        text += f"; a typical path into it ends in {suspect.held_by.rpartition(' -> ')[2]}"
    elif suspect.inside:
        text = f"{_place(suspect.object)} retains {size}{mostly}"
        text += f"; a typical path into it is {suspect.held_by}"
    else:
        text = f"{suspect.held_by} holds {_place(suspect.object)}, which retains {size}{mostly}"
    if suspect.count > 1 and _leads_to_class(suspect.path, suspect.object):
        text += "; `heap loaders` tells whether their loaders were discarded"
    if suspect.thread_local_field:
        text += f"; that ThreadLocal is {suspect.thread_local_field}"
    if not suspect.strong:
        text += "; only soft, weak or final references lead to it"
    return text + "; its root may be stale" * suspect.is_guess


def leaks_from_parts(suspects: Sequence[Suspect], **parts: Any) -> Leaks:
    described = []
    for each in suspects:
        share = each.retained / parts["reachable_bytes"]
        sentence = _sentence(each, share, parts["partial"])
        described.append(replace(each, share=round(share, 4), description=sentence))
    return Leaks(**parts, suspects=tuple(described))
