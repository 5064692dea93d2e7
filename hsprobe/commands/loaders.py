"""`heap loaders`."""

from __future__ import annotations

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Argument, Call, Command, positive, register
from hsprobe.commands.paths import write_steps
from hsprobe.commands.printer import Printer, Styled, human_size
from hsprobe.commands.retained import write_caution

if TYPE_CHECKING:
    from hsprobe.heap.holders import HeldPath
    from hsprobe.heap.loaders import Kept, Loaders, Sizes

BOOTSTRAP = "(bootstrap)"
SIZE_HEADINGS = (">Classes", ">Metaspace", ">In chunks", ">Retained")
EVIDENCE = {
    "stopped": "Tomcat has stopped {them}",
    "closed": "{they} been closed",
    "replaced": "a newer loader has defined most of {their} classes again",
    "numerous": "there are so many of that class",
}


def counted(count: int, noun: str, plural: str = "s") -> str:
    return f"{count:,} {noun}{plural * (count != 1)}"


def write_held_path(path: HeldPath, out: Printer) -> None:
    out.line(f"  Root: {path.root or 'damaged'}", f" ({path.detail})" * bool(path.detail))
    write_steps(path.steps, out, "    ")
    if path.thread_local_field:
        out.line(f"  That ThreadLocal is {path.thread_local_field}.")
    if not path.strong:
        out.line("  No strong path exists: only references or weak roots lead there.")


def size_cells(sizes: Sizes) -> list[str | None]:
    values = sizes.metaspace, sizes.metaspace_chunks, sizes.retained
    return [f"{sizes.classes:,}", *(None if size is None else human_size(size) for size in values)]


def write_rest(count: int, limit: int, out: Printer) -> None:
    if count > limit:
        out.line(Styled(f"... {count - limit:,} more; --limit shows them", "dim"))


def write_summary(result: Loaders, out: Printer) -> None:
    total = result.total
    text = f"{counted(len(result.loaders), 'loader')}, {counted(total.classes, 'class', 'es')}"
    if total.metaspace is not None and total.metaspace_chunks is not None:
        text += f", {human_size(total.metaspace)} of metaspace"
        text += f" in {human_size(total.metaspace_chunks)} of chunks"
    if result.max_metaspace is not None:
        text += f"; MaxMetaspaceSize is {human_size(result.max_metaspace)}"
    out.line(text)
    write_caution(result.partial, out)


def write_tables(result: Loaders, limit: int, out: Printer) -> None:
    if len(result.loaders) > max(limit, len(result.by_class)):
        out.line()
        out.table(
            [">Loaders", *SIZE_HEADINGS, "Class of loader"],
            (
                (
                    f"{row.count:,}",
                    *size_cells(row),
                    (row.class_name or BOOTSTRAP)
                    + f" ({row.unreachable:,} unreachable)" * bool(row.unreachable),
                )
                for row in result.by_class[:limit]
            ),
        )
        write_rest(len(result.by_class), limit, out)
    out.line()
    out.table(
        [*SIZE_HEADINGS, "Loader"],
        (
            (
                *size_cells(row),
                (f"{row.class_name} @ {row.address:#x}" if row.address else BOOTSTRAP)
                + f' "{row.name}"' * bool(row.name)
                + " (unreachable)" * (not row.reachable),
            )
            for row in result.loaders[:limit]
        ),
    )
    write_rest(len(result.loaders), limit, out)
    if result.duplicates:
        out.line()
        out.table(
            [">Times", "Class defined more than once", "By"],
            (
                (f"{row.count:,}", row.name, row.loader_class or "loaders of several classes")
                for row in result.duplicates[:limit]
            ),
        )
        write_rest(len(result.duplicates), limit, out)


def write_kept(kept: Kept, out: Printer) -> None:
    many = kept.count > 1
    words = ("them", "they have", "their") if many else ("it", "it has", "its")
    why = EVIDENCE[kept.evidence].format_map(dict(zip(("them", "they", "their"), words)))
    certainty = "Discarded" if kept.evidence in ("stopped", "closed") else "Perhaps discarded"
    sizes = [counted(kept.classes, "class", "es")]
    sizes += [] if kept.metaspace is None else [f"{human_size(kept.metaspace)} of metaspace"]
    out.line()
    out.line(
        Styled(f"{certainty}, and still reachable: ", "bold"),
        f"{kept.count:,} {kept.class_name}, since {why}.",
    )
    heap = f"{human_size(kept.retained)} of the heap"
    out.line(f"  {'They have' if many else 'It has'} {', '.join(sizes)} and {heap}.")
    defined = f", which defined {kept.example_class}" * bool(kept.example_class)
    out.line(f"  The path to {'the oldest' if many else 'it'}{defined}:")
    write_held_path(kept.path, out)


def run_loaders(call: Call) -> Loaders:
    with call.vm.at_one_moment() as vm:
        return vm.heap.loaders(limit=call.options.limit)


def render_loaders(result: Loaders, call: Call, out: Printer) -> None:
    write_summary(result, out)
    write_tables(result, call.options.limit, out)
    for kept in result.kept:
        write_kept(kept, out)
    write_rest(result.kept_count, len(result.kept), out)


register(
    Command(
        "heap loaders",
        "Class loaders, with their metaspace and heap, and what holds discarded ones",
        run_loaders,
        render_loaders,
        (
            Argument(
                "--limit", type=positive, default=10, metavar="N", help="rows of each kind (10)"
            ),
        ),
    )
)
