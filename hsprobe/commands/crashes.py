"""`signature`, `libraries` and `pack`."""

from __future__ import annotations

from hsprobe._dataclasses import replace
from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import FORCE, Argument, Call, Command, register
from hsprobe.commands.printer import Printer, Styled, human_size

if TYPE_CHECKING:
    from hsprobe.crash.records import Signature
    from hsprobe.libraries import Libraries
    from hsprobe.packing import Pack


def render_signature(found: Signature, call: Call, out: Printer) -> None:
    out.line(f"{found.signature} {found.text}" if found.signature else "none: it had not crashed")


def run_libraries(call: Call) -> Libraries:
    found = call.vm.libraries()
    return replace(found, libraries=found.missing) if call.options.missing else found


def render_libraries(found: Libraries, call: Call, out: Printer) -> None:
    if not found.libraries:
        out.line("None is missing")
        return
    rows = [
        (
            f"{each.start:#x}",
            each.build_id,
            "found" if each.copy else "MISSING",
            each.symbols,
            each.path,
        )
        for each in found
    ]
    out.table(["Start", "Build id", "File", "Symbols", "Path"], rows)
    for each in found:
        if each.is_overwritten:
            out.line(
                Styled(f"{each.name} seems to have been overwritten while it was loaded", "red")
            )
    for each in found.missing:
        out.line(f"{each.name}: {each.refusal}")


def render_pack(pack: Pack, call: Call, out: Printer) -> None:
    debug = f" and {len(pack.debug_files)} debug files" if pack.debug_files else ""
    out.line(
        f"Wrote {pack.path}: {human_size(pack.size)}, with the core, "
        f"{len(pack.libraries)} libraries{debug}. It holds every secret that the core does."
    )


register(
    Command(
        "signature",
        "A name for the crash that is equal across runs and hosts, to group cores by",
        lambda call: call.vm.signature(),
        render_signature,
    )
)
register(
    Command(
        "libraries",
        "The loaded libraries, with their build ids and which of them this machine lacks",
        run_libraries,
        render_libraries,
        (Argument("--missing", action="store_true", help="show only those that were not found"),),
    )
)
register(
    Command(
        "pack",
        "Write one archive of the core and its libraries, which --core opens on any machine",
        lambda call: call.vm.pack(call.options.file, force=call.options.force),
        render_pack,
        (Argument("file", metavar="FILE", help="the archive to write, a .tar.zst"), FORCE),
    )
)
