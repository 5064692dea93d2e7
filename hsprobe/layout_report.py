"""Tells where layouts came from, for `info` and `layout show`."""

from __future__ import annotations

import os
import warnings
from contextlib import suppress

from hsprobe import _core
from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING, Callable
from hsprobe.errors import Error, PartialResultWarning
from hsprobe.layout import extract_profile, wanted_names
from hsprobe.records import Result
from hsprobe.runtime import TopicLayout

if TYPE_CHECKING:
    from hsprobe.context import Context

# A topic's profile is chosen when something first needs it. These are quick, and need most topics.
QUERIES: tuple[Callable[[_core.Session], object], ...] = (
    _core.nmt_report,
    _core.nmt_audit_sites,
    _core.heap_regions,
    lambda session: _core.barriers(session, False),
    _core.refs_discovered,
    _core.jfr_buffers,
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


def topic_layouts(context: Context) -> tuple[TopicLayout, ...]:
    context.layouts.load()
    if context.layouts.exact:
        return ()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PartialResultWarning)
        for query in QUERIES:
            with suppress(Error):
                query(context.session)
    return _core.describe_fits(context.session).topics


def dwarf_of_type(context: Context, name: str) -> str | None:
    """A profile with a type that the cache lacks, as that holds the wanted ones alone. It also has
    each topic choose its layout, which validates fields."""
    topic_layouts(context)
    is_lacking = context.layouts.exact and name not in wanted_names()
    path = context.layouts.debug_info().path if is_lacking else None
    return extract_profile(path, "", [name], context.layouts.debug_dirs) if path else None


def describe(context: Context, name: str) -> TypeLayout:
    return _core.describe_type(context.session, os.fsencode(name), dwarf_of_type(context, name))
