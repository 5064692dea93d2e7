"""Loaded classes and their members."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._dataclasses import dataclass, field
from hsprobe._typing import TYPE_CHECKING, Any, NamedTuple
from hsprobe.records import Address, Result

if TYPE_CHECKING:
    from hsprobe.heap.views import Primitive, View

ANY_LOADER = 2**64 - 1


@dataclass(frozen=True)
class ClassLoader:
    """A java.lang.ClassLoader, or the bootstrap loader, whose address and class are None."""

    address: Address | None
    class_name: str | None
    name: str | None

    def __str__(self) -> str:
        if self.class_name is None:
            return "bootstrap loader"
        name = "" if self.name is None else f' "{self.name}"'
        return f"{self.class_name}{name}" + (f" @ {self.address:#x}" if self.address else "")


class Origin(NamedTuple):
    loader: ClassLoader
    module: str | None
    source: str | None


@dataclass(frozen=True)
class LoadedClass:
    address: Address  # of its Klass
    name: str
    # "loaded", "being_linked", "linked", "being_initialized", "fully_initialized" or
    # "initialization_error"
    state: str
    initializing_thread: str | None  # its name, while the class is being initialized
    loader: ClassLoader
    module: str | None  # None for an unnamed one
    source: str | None  # the URL of its jar or folder; None if its loader gave it none


def listed_class(
    address: Address, name: str, state: str, origin: Origin, initializing_thread: str | None
) -> LoadedClass:
    return LoadedClass(address, name, state, initializing_thread, *origin)


@dataclass(frozen=True)
class ClassList(Result):
    classes: tuple[LoadedClass, ...]

    def __iter__(self) -> Iterator[LoadedClass]:
        return iter(self.classes)


@dataclass(frozen=True)
class Field:
    name: str
    holder: str  # the class that declares it
    type: str  # as Java writes it, with its type arguments
    descriptor: str
    access_flags: int
    modifiers: tuple[str, ...]
    offset: int  # in an instance; for a static field, in the class's java.lang.Class
    size: int
    is_injected: bool  # added by the VM, and invisible to Java
    has_value: bool  # it is static, and could be read
    value: Primitive | Address | None
    object: View | None  # what a static reference leads to


def field_from_parts(generic_signature: str | None, bits: int, **parts: Any) -> Field:
    from hsprobe.classes.signatures import FIELD_MODIFIERS, field_type, modifiers
    from hsprobe.heap.views import value_of

    descriptor = parts["descriptor"]
    return Field(
        type=field_type(descriptor, generic_signature),
        modifiers=modifiers(parts["access_flags"], FIELD_MODIFIERS),
        value=value_of(descriptor[:1] or "J", bits) if parts["has_value"] else None,
        **parts,
    )


@dataclass(frozen=True)
class DeclaredMethod:
    address: Address  # of its Method
    name: str
    descriptor: str
    generic_signature: str | None
    access_flags: int
    modifiers: tuple[str, ...]
    throws: tuple[str, ...]
    code_size: int
    compiled_code: Address | None  # the nmethod that calls enter


def method_from_parts(throws: Sequence[str], **parts: Any) -> DeclaredMethod:
    from hsprobe.classes.signatures import METHOD_MODIFIERS, modifiers

    return DeclaredMethod(
        modifiers=modifiers(parts["access_flags"], METHOD_MODIFIERS),
        throws=tuple(name.replace("/", ".") for name in throws),
        **parts,
    )


@dataclass(frozen=True)
class ClassDetail(LoadedClass):
    mirror: Address | None  # its java.lang.Class
    initializing_thread_address: Address | None  # of that JavaThread
    access_flags: int
    major_version: int
    minor_version: int
    superclass: str | None
    interfaces: tuple[str, ...]
    subtypes: tuple[str, ...]  # the loaded classes that extend or implement it directly
    generic_signature: str | None
    source_file: str | None
    is_hidden: bool
    instance_size: int
    redefinitions: int | None  # by agents, of it or of a superclass
    fields: tuple[Field, ...]  # of an instance, by offset, with the inherited ones
    statics: tuple[Field, ...]
    methods: tuple[DeclaredMethod, ...]


def class_from_parts(of: LoadedClass, **parts: Any) -> ClassDetail:
    return ClassDetail(**vars(of), **parts)


@dataclass(frozen=True)
class ClassDetails(Result):
    classes: tuple[ClassDetail, ...]  # several if several loaders have defined the name

    def __iter__(self) -> Iterator[ClassDetail]:
        return iter(self.classes)


@dataclass(frozen=True)
class ClassFile:
    name: str
    address: Address  # of its Klass
    loader: ClassLoader
    internal_name: str  # as the file has it
    computed_stack_maps: int  # methods whose stack maps the VM had not kept
    content: bytes = field(repr=False)


def file_from_parts(
    of: LoadedClass, internal_name: str, size: int, content: memoryview, computed_stack_maps: int
) -> ClassFile:
    data = bytes(content.cast("B")[:size])
    return ClassFile(of.name, of.address, of.loader, internal_name, computed_stack_maps, data)


@dataclass(frozen=True)
class ClassFiles(Result):
    files: Sequence[ClassFile]

    def __iter__(self) -> Iterator[ClassFile]:
        return iter(self.files)
