"""`class list`, `class show` and `class dump`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Argument, Call, Command, register
from hsprobe.commands.printer import Printer, Styled, harmless, human_size

if TYPE_CHECKING:
    from hsprobe.classes.dump import ClassDump
    from hsprobe.classes.records import ClassDetail, ClassDetails, ClassList, Field, LoadedClass

MOST_NAMED = 5
STATES = {
    "loaded": "loaded, and not linked or initialized yet",
    "being_linked": "being linked",
    "linked": "linked, and not initialized yet",
    "fully_initialized": "initialized",
    "initialization_error": "its initialization failed, so each use throws NoClassDefFoundError",
}
PATTERN = "a part of the name; with * or ?, the whole name"
LOADER = Argument("--loader", metavar="ADDR", help="only this loader's; 0 is the bootstrap loader")


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def first_few(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)
    return ", ".join(names[:MOST_NAMED]) + more


def render_list(result: ClassList, call: Call, out: Printer) -> None:
    # By identity, as each loader is one object, and hashing them all would take longer.
    groups: dict[int, dict[str | None, list[LoadedClass]]] = {}
    for each in result.classes:
        groups.setdefault(id(each.loader), {}).setdefault(each.source, []).append(each)
    for sources in groups.values():
        for source, classes in sorted(sources.items(), key=lambda item: item[0] or ""):
            out.line(Styled(f"{classes[0].loader}" + f", from {source}" * bool(source), "bold"))
            classes.sort(key=lambda each: each.name)
            lines = [
                f"  {each.address:#014x}  {each.state:<20}  {each.name}"
                + (f' (by "{each.initializing_thread}")' if each.initializing_thread else "")
                for each in classes
            ]
            out.block([line if line.isprintable() else harmless(line) for line in lines])
    if result.classes:
        loaders = counted(len(groups), "loader", "loaders")
        out.line(f"{counted(len(result.classes), 'class', 'classes')} of {loaders}.")
    else:
        out.line("No loaded class matches.")


def run_show(call: Call) -> ClassDetails:
    name = call.options.name
    is_address = re.fullmatch(r"0[xX][0-9a-fA-F]+", name)
    return call.vm.classes.show(int(name, 16) if is_address else name, loader=call.options.loader)


def declaration(field: Field) -> str:
    return " ".join((*field.modifiers, field.type, field.name))


def static_value(field: Field) -> str:
    from hsprobe.commands.objects import java_value, reference_text
    from hsprobe.records import Address

    if not field.has_value:
        return "(cannot be read)"
    if isinstance(field.value, Address):
        return reference_text(field.value, field.object)
    return java_value(field.value)


def field_rows(of: ClassDetail) -> Iterator[Sequence[object]]:
    for field in of.fields:
        notes = [f"from {field.holder}"] * (field.holder != of.name)
        notes += ["added by the VM"] * field.is_injected
        yield field.offset, field.size, declaration(field) + f" ({', '.join(notes)})" * bool(notes)


def render_class(of: ClassDetail, out: Printer) -> None:
    from hsprobe.classes.signatures import INTERFACE, class_declaration, method_declaration

    initializer = f'being initialized by "{of.initializing_thread}"'
    redefined = f"{counted(of.redefinitions or 0, 'time', 'times')}, it or a superclass"
    out.line(Styled(class_declaration(of), "bold"))
    out.pairs(
        [
            ("Klass", of.address),
            ("java.lang.Class", of.mirror),
            ("Loader", of.loader),
            ("Module", of.module),
            ("Source", of.source),
            ("Source file", of.source_file),
            ("Version", f"{of.major_version}.{of.minor_version}" + ", hidden" * of.is_hidden),
            ("State", STATES.get(of.state, initializer)),
            ("Redefined", redefined if of.redefinitions else None),
            ("Subtypes", first_few(sorted(of.subtypes)) or None),
            ("Instance size", None if of.access_flags & INTERFACE else f"{of.instance_size} bytes"),
        ]
    )
    if of.fields:
        out.line()
        out.table([">Offset", ">Size", "Field"], field_rows(of))
    if of.statics:
        out.line()
        statics = [
            (each.offset, each.size, f"{declaration(each)} = {static_value(each)}")
            for each in of.statics
        ]
        out.table([">Offset", ">Size", "Static field"], statics)
    if of.methods:
        out.line()
        methods = [
            (
                each.address,
                each.code_size,
                each.compiled_code,
                method_declaration(each, of.name, of.access_flags),
            )
            for each in of.methods
        ]
        out.table(["Address", ">Bytes", "Compiled", "Method"], methods)


def render_show(result: ClassDetails, call: Call, out: Printer) -> None:
    for number, each in enumerate(result):
        if number:
            out.line()
        render_class(each, out)
    if len(result.classes) > 1:
        out.line()
        out.line(f"{len(result.classes):,} classes have this name. Choose one with --loader.")


def run_dump(call: Call) -> ClassDump:
    options = call.options
    return call.vm.classes.dump(
        options.pattern, options.to, loader=options.loader, force=options.force
    )


def render_dump(result: ClassDump, call: Call, out: Printer) -> None:
    size = human_size(sum(each.size for each in result.classes))
    out.line(f"Wrote {counted(len(result.classes), 'class', 'classes')} to {result.path}: {size}.")
    folders = result.loader_folders
    if folders:
        named = first_few([f"{folder}/" for folder in folders])
        out.line(f"Where several loaders define one name, the newer ones' are in {named}.")
    computed = sum(each.computed_stack_maps > 0 for each in result.classes)
    if computed:
        classes = counted(computed, "class", "classes")
        out.line(f"The VM kept no stack maps for {classes}, so these were inferred from the code.")


register(
    Command(
        "class list",
        "The loaded classes, with the loader, source and state of each",
        lambda call: call.vm.classes.list(call.options.pattern or "", loader=call.options.loader),
        render_list,
        (Argument("pattern", nargs="?", metavar="PATTERN", help=PATTERN), LOADER),
    )
)
register(
    Command(
        "class show",
        "A class's loader, source, state, fields with offsets, static values and methods",
        run_show,
        render_show,
        (Argument("name", metavar="CLASS", help="its name, or its address as 0x…"), LOADER),
    )
)
register(
    Command(
        "class dump",
        "Write class files as the VM holds them: with agents' changes, and generated ones too",
        run_dump,
        render_dump,
        (
            Argument("pattern", metavar="PATTERN", help=PATTERN),
            Argument("--to", required=True, metavar="DIR", help="a folder, or a FILE.jar"),
            LOADER,
            Argument("--force", action="store_true", help="replace files that exist"),
        ),
    )
)
