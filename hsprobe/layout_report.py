"""Tells where layouts came from, for `info` and `layout show`."""

from __future__ import annotations

import os
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Callable

from hsprobe import _core
from hsprobe.errors import Error, PartialResultWarning
from hsprobe.layout import extract_profile, wanted_names
from hsprobe.records import Result
from hsprobe.runtime import TopicLayout

if TYPE_CHECKING:
    from hsprobe.vm import Vm

# A topic's profile is chosen when something first needs it. These are quick, and need most topics.
QUERIES: tuple[Callable[[Vm], object], ...] = (
    lambda vm: vm.nmt.summary(),
    lambda vm: vm.nmt.audit_sites(),
    lambda vm: vm.heap.regions(),
    lambda vm: vm.barrier_state(),
    lambda vm: vm.refs.discovered(),
    lambda vm: vm.jfr.buffers(),
)


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    size: int | None
    type: str
    source: str


@dataclass(frozen=True)
class TypeLayout(Result):
    name: str
    size: int | None
    bases: tuple[str, ...]
    fields: tuple[Field, ...]


@dataclass(frozen=True)
class Topics:
    topics: tuple[TopicLayout, ...]


def topic_layouts(vm: Vm, session: _core.Session) -> tuple[TopicLayout, ...]:
    vm.layouts.load()
    if vm.layouts.exact:
        return ()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PartialResultWarning)
        for query in QUERIES:
            with suppress(Error):
                query(vm)
    return _core.describe_fits(session).topics


def describe(vm: Vm, session: _core.Session, name: str) -> TypeLayout:
    topic_layouts(vm, session)
    more = None
    if vm.layouts.exact and name not in wanted_names():  # the cache holds the wanted ones alone
        path = vm.layouts.debug_info().path
        more = extract_profile(path, "", [name]) if path else None
    return _core.describe_type(session, os.fsencode(name), more)
