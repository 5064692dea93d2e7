"""Tells where layouts came from, for `layout show`."""

from __future__ import annotations

import os

from hsprobe import _core
from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING
from hsprobe.layout import extract_profile, wanted_names
from hsprobe.records import Result

if TYPE_CHECKING:
    from hsprobe.context import Context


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


def dwarf_of_type(context: Context, name: str) -> str | None:
    """A profile with a type that the cache lacks, as that holds the wanted ones alone. It also has
    each topic choose its layout, which validates fields."""
    context.layouts.of_topics()
    is_lacking = context.layouts.exact and name not in wanted_names()
    path = context.layouts.debug_info().path if is_lacking else None
    return extract_profile(path, "", [name], context.layouts.debug_dirs) if path else None


def describe(context: Context, name: str) -> TypeLayout:
    return _core.describe_type(context.session, os.fsencode(name), dwarf_of_type(context, name))
