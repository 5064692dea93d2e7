"""`layout extract` and `layout show`."""

from __future__ import annotations

import os
from contextlib import nullcontext

from hsprobe._dataclasses import dataclass
from hsprobe.commands import FORCE, Argument, Call, Command, register
from hsprobe.commands.printer import Printer
from hsprobe.errors import InputError
from hsprobe.files import output_file
from hsprobe.layout import extract_profile, find_debug_info
from hsprobe.layout_report import TypeLayout
from hsprobe.records import Result


@dataclass(frozen=True)
class Extraction(Result):
    debug_file: str
    output: str | None
    profile: str | None  # the text, unless it went to `output`


def run_extract(call: Call) -> Extraction:
    options = call.options
    if options.libjvm:
        library, found = options.libjvm, find_debug_info(options.libjvm, options.debug_dir)
    else:
        library, found = call.vm.identity.libjvm, call.vm.layouts.debug_info()
    if not found.path:
        raise InputError(
            f"no DWARF was found for {library}. Install the JDK's debug package, give "
            "--debug-dir DIR, or set DEBUGINFOD_URLS"
        )
    with (
        output_file(options.output, force=options.force)
        if options.output
        else nullcontext() as file
    ):
        folders = options.debug_dir if options.libjvm else call.vm.layouts.debug_dirs
        text = extract_profile(found.path, f"From the DWARF of build {found.key}.", (), folders)
        if file:
            file.write(text.encode())
    return Extraction((), found.path, options.output, None if options.output else text)


def render_extract(result: Extraction, call: Call, out: Printer) -> None:
    if result.output:
        out.line(
            f"Wrote {result.output}, {os.path.getsize(result.output):,} bytes, "
            f"from {result.debug_file}"
        )
    for line in (result.profile or "").splitlines():
        out.line(line)


def render_show(layout: TypeLayout, call: Call, out: Printer) -> None:
    bases = f" : {', '.join(layout.bases)}" if layout.bases else ""
    out.line(layout.name, bases, f" ({layout.size} bytes)" if layout.size else "")
    rows = [(each.offset, each.size, each.name, each.source, each.type) for each in layout.fields]
    out.table([">Offset", ">Size", "Field", "Source", "Type"], rows)


register(
    Command(
        "layout extract",
        "Make a layout profile from a libjvm's DWARF",
        run_extract,
        render_extract,
        (
            Argument(
                "libjvm",
                nargs="?",
                metavar="LIBJVM",
                help="libjvm.so or its debug file; by default the target's",
            ),
            Argument("-o", "--output", metavar="FILE", help="write it here, not to the output"),
            FORCE,
        ),
    )
)
register(
    Command(
        "layout show",
        "A C++ type's fields, and where each offset came from",
        lambda call: call.vm.layout_of(call.options.type),
        render_show,
        (Argument("type", metavar="TYPE", help="such as JavaThread or MemoryCounter"),),
    )
)
