"""`heap …`."""

from __future__ import annotations

from hsprobe import _core
from hsprobe._dataclasses import dataclass, replace
from hsprobe._typing import TYPE_CHECKING, cast
from hsprobe.commands import FORCE, Argument, Call, Command, positive, register
from hsprobe.commands.objects import brief
from hsprobe.commands.printer import Printer, Styled, human_size
from hsprobe.commands.retained import render_retained_histogram
from hsprobe.errors import CorruptError, UnreadableError
from hsprobe.records import Address, Problem, Result

if TYPE_CHECKING:
    from hsprobe.heap.records import Dump, Histogram, Region, Regions, View
    from hsprobe.heap.retained import RetainedHistogram

MAP_WIDTH, MAP_CELLS = 64, 2048
STYLES = {"young": "green", "old": "blue", None: "cyan"}

LIVE = Argument("--live", action="store_true", help="only what is reachable from the roots")


def cell(region: Region) -> Styled:
    if not region.used:
        return Styled(".", "dim")
    letter = "A" if "archive" in region.type else region.type[0].upper()
    half_full = 2 * region.used >= region.end - region.start
    return Styled(letter if half_full else letter.lower(), STYLES[region.generation])


def write_map(result: Regions, out: Printer) -> None:
    shown = result.fullest(MAP_CELLS)
    out.line()
    for at in range(0, len(shown), MAP_WIDTH):
        out.line(f"{shown[at].start:#014x}  ", *map(cell, shown[at : at + MAP_WIDTH]))
    scale = "a region" if len(shown) == len(result.regions) else "the fullest of some neighbours"
    out.line(Styled(f"A letter is the type of {scale}: small if under half full.", "dim"))


def size_or_none(size: int | None) -> str | None:
    return None if size is None else human_size(size)


def render_regions(result: Regions, call: Call, out: Printer) -> None:
    state = ", in a collection now" if result.collecting else ""
    out.line(f"{result.collector}, {result.collections} collections{state}")
    out.line()
    out.table(
        [">Index", "Start", "End", "Type", "Generation", ">Used", ">Live"],
        (
            (
                *(each.index, f"{each.start:#x}", f"{each.end:#x}", each.type, each.generation),
                *(human_size(each.used), size_or_none(each.live)),
            )
            for each in result
            if each.type != "free" or call.options.all
        ),
    )
    out.line()
    out.table(
        ["Type", ">Regions", ">Capacity", ">Used"],
        ((name, count, *map(human_size, sizes)) for name, count, *sizes in result.by_type()),
    )
    if out.terminal and result.regions:
        write_map(result, out)


def run_histogram(call: Call) -> Histogram:
    if call.options.retained:
        with call.vm.at_one_moment() as vm:
            result: Histogram = vm.heap.retained_histogram()
    else:
        result = call.vm.heap.histogram(live=call.options.live)
    return replace(result, classes=result.classes[: call.options.limit])


def render_histogram(result: Histogram, call: Call, out: Printer) -> None:
    if call.options.retained:
        render_retained_histogram(cast("RetainedHistogram", result), out)
        return
    if _core.release_has(call.vm.identity.release, "HISTOGRAM_MODULES"):
        out.line(" num     #instances         #bytes  class name (module)")
        out.line("-" * 55)
    else:
        out.line()
        out.line(" num     #instances         #bytes  class name")
        out.line("-" * 46)
    for number, row in enumerate(result, 1):
        module = f" ({row.module})" if row.module else ""
        out.line(f"{number:4}: {row.instances:13}  {row.bytes:13}  {row.name}{module}")
    out.line(f"Total {result.instances:13}  {result.bytes:13}")


@dataclass(frozen=True)
class Listing(Result):
    count: int
    objects: tuple[View, ...]


def run_objects(call: Call) -> Listing:
    options, heap = call.options, call.vm.heap
    with call.vm.paused():
        found = heap.objects(options.name, subclasses=options.subclasses, live=options.live)
        seen, problems = [], list(found.problems)
        for address in found.addresses[: options.limit]:
            try:
                content = heap.content(address, depth=0)
            except (UnreadableError, CorruptError) as error:
                problems.append(Problem("some of the listed objects", str(error), Address(address)))
            else:
                seen.append(content.object)
                problems += content.problems
    return Listing(tuple(dict.fromkeys(problems)), len(found), tuple(seen))


def render_objects(result: Listing, call: Call, out: Printer) -> None:
    for view in result.objects:
        out.line(f"{view.address:#x}  {view.size:>8}  ", brief(view, address=False))
    more = "; --limit shows more" if result.count > call.options.limit else ""
    out.line(f"Objects: {result.count}{more}")


def render_dump(result: Dump, call: Call, out: Printer) -> None:
    out.line(
        f"Wrote {result.objects} objects, {human_size(result.bytes)} of HPROF, to {result.path}"
    )
    if result.redacted:
        out.line("Strings and primitive arrays are blank. Numbers in fields and boxes are not.")
    if result.cleared_references:
        out.line(
            f"References written as null: {result.cleared_references}. This is usual, and no sign"
            " of damage: they come from dead objects, or lead to objects that the JDK's class"
            " archive holds for classes that are not loaded."
        )


register(
    Command(
        "heap regions",
        "The heap's generations, regions or pages, with type, use and live bytes",
        lambda call: call.vm.heap.regions(),
        render_regions,
        (Argument("--all", action="store_true", help="list the free regions too"),),
    )
)
register(
    Command(
        "heap histo",
        "Objects and bytes by class, as jcmd prints them",
        run_histogram,
        render_histogram,
        (
            LIVE,
            Argument("--retained", action="store_true", help="by retained size; implies --live"),
            Argument("--limit", type=positive, metavar="N", help="only the first N classes"),
        ),
    )
)
register(
    Command(
        "heap objects",
        "The objects of a class",
        run_objects,
        render_objects,
        (
            Argument("name", metavar="CLASS", help="such as java.lang.String, 'int[]' or '[I'"),
            Argument("--subclasses", action="store_true", help="and those of its subclasses"),
            LIVE,
            Argument("--limit", type=positive, default=100, metavar="N", help="list N (100)"),
        ),
    )
)
register(
    Command(
        "heap dump",
        "Write the heap as HPROF, for Eclipse MAT or VisualVM",
        lambda call: call.vm.heap.dump(
            call.options.file,
            live=call.options.live,
            force=call.options.force,
            redact=call.options.redact,
        ),
        render_dump,
        (
            Argument("file", metavar="FILE", help="gzipped if its name ends in .gz"),
            LIVE,
            Argument("--redact", action="store_true", help="blank strings and primitive arrays"),
            FORCE,
        ),
    )
)
