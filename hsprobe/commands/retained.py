"""`heap leaks`, `heap dominators` and `heap referrers`, and `heap histo --retained`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Argument, Call, Command, positive, register
from hsprobe.commands.objects import brief
from hsprobe.commands.paths import write_steps
from hsprobe.commands.printer import Printer, Styled, human_size
from hsprobe.heap.views import View

if TYPE_CHECKING:
    from hsprobe.heap.leaks import Leaks, Suspect
    from hsprobe.heap.retained import Described, Dominators, Referrers, RetainedHistogram, Retainer


def named(row: Described) -> str:
    if row.class_name is None:
        return f"(damaged) @ {row.address:#x}"
    return brief(View(row.address, row.class_name, 0, row.length, row.text, False, ()))


def write_caution(partial: bool, out: Printer) -> None:
    if partial:
        text = "These sizes are partial: some objects or roots could not be read or trusted."
        out.line(Styled(text, "yellow"))


def write_totals(result: Leaks | Dominators, out: Printer) -> None:
    size = human_size(result.reachable_bytes)
    out.line(f"Reachable: {result.reachable_objects:,} objects, {size}")
    write_caution(result.partial, out)


def write_unreachable(address: int, is_partial: bool, out: Printer) -> None:
    certain = "nothing that could be read" if is_partial else "nothing"
    out.line(f"{address:#x} is unreachable: {certain} leads to it from a root.")


def write_suspect(number: int, suspect: Suspect, out: Printer) -> None:
    out.line()
    out.line(Styled(f"Suspect {number}: ", "bold"), suspect.description, ".")
    out.line()
    out.line(f"  Root: {suspect.root}", f" ({suspect.detail})" * bool(suspect.detail))
    write_steps(suspect.path, out, "    ")
    if suspect.contents:
        out.line()
        out.table(
            [">  Objects", ">Shallow", ">Retained", "Class"],
            (
                (
                    f"  {row.instances:,}",
                    *map(human_size, (row.bytes, row.retained)),
                    row.class_name,
                )
                for row in suspect.contents
            ),
        )
    if suspect.address is not None:
        out.line()
        command = "referrers" if suspect.count > 1 else "dominators"
        out.line(Styled(f"  Next: heap {command} {suspect.address:#x}", "dim"))


def render_leaks(result: Leaks, call: Call, out: Printer) -> None:
    write_totals(result, out)
    if not result.suspects:
        out.line(
            f"No suspect: no holder, and no objects that share a path, retain "
            f"{human_size(result.threshold)}. `heap dominators` lists the largest."
        )
    for number, suspect in enumerate(result, 1):
        write_suspect(number, suspect, out)


def tree_rows(rows: Sequence[Retainer], count: int, indent: str) -> Iterator[tuple[object, ...]]:
    for row in rows:
        via = f"{row.field} -> " if row.field else ""
        yield (
            f"{row.retained:,}",
            f"{row.shallow:,}",
            f"{row.retained_objects:,}",
            indent + via + named(row),
        )
        if row.children:
            yield from tree_rows(row.children, row.child_count, indent + "  ")
    if count > len(rows):
        yield "", "", "", Styled(f"{indent}... {count - len(rows):,} more", "dim")


def run_dominators(call: Call) -> Dominators:
    options = call.options
    with call.vm.at_one_moment() as vm:
        return vm.heap.dominators(options.address, limit=options.limit, depth=options.depth)


def render_dominators(result: Dominators, call: Call, out: Printer) -> None:
    if not result.reachable:
        write_unreachable(call.options.address, result.partial, out)
        return
    write_totals(result, out)
    out.line()
    above = [*result.dominators, result.object] if result.object else []
    rows: list[tuple[object, ...]] = []
    if result.depth > len(result.dominators):
        rows.append(("", "", "", f"({result.depth - len(result.dominators):,} more above)"))
    for depth, row in enumerate(above):
        rows += tree_rows([row], 1, "  " * depth)
    rows += tree_rows(result.objects, result.count, "  " * len(above))
    out.table([">Retained", ">Shallow", ">Objects", "Object"], rows)


def render_retained_histogram(result: RetainedHistogram, out: Printer) -> None:
    out.line(" num     #instances         #bytes      #retained  class name (module)")
    out.line("-" * 70)
    for number, row in enumerate(result, 1):
        module = f" ({row.module})" if row.module else ""
        sizes = f"{row.instances:13}  {row.bytes:13}  {row.retained:13}"
        out.line(f"{number:4}: {sizes}  {row.name}{module}")
    out.line(f"Total {result.instances:13}  {result.bytes:13}")
    write_caution(bool(result.problems), out)


def run_referrers(call: Call) -> Referrers:
    with call.vm.at_one_moment() as vm:
        return vm.heap.referrers(call.options.address, limit=call.options.limit)


def render_referrers(result: Referrers, call: Call, out: Printer) -> None:
    if not result.reachable:
        write_unreachable(result.address, bool(result.problems), out)
        return
    for root in result.roots:
        out.line(Styled(f"Root: {root.kind}", "bold"), f" ({root.detail})" * bool(root.detail))
    if result.referrers:
        out.table(
            [">Retained", "Referrer", "Field"],
            ((f"{row.retained:,}", named(row), row.field) for row in result),
        )
    out.line(f"Objects that refer to it: {result.count:,}", "; --limit shows more" * result.more)
    write_caution(bool(result.problems), out)


def run_leaks(call: Call) -> Leaks:
    with call.vm.at_one_moment() as vm:
        return vm.heap.leaks()


register(
    Command(
        "heap leaks",
        "Where memory piles up, what it is full of, and the fields that hold it",
        run_leaks,
        render_leaks,
    )
)
register(
    Command(
        "heap dominators",
        "The dominator tree, with the largest retained sizes first",
        run_dominators,
        render_dominators,
        (
            Argument("address", metavar="ADDR", nargs="?", help="list what this object dominates"),
            Argument("--depth", type=positive, default=1, metavar="N", help="levels to open (1)"),
            Argument("--limit", type=positive, default=20, metavar="N", help="on each level (20)"),
        ),
    )
)
register(
    Command(
        "heap referrers",
        "The fields, elements and roots that refer to an object",
        run_referrers,
        render_referrers,
        (
            Argument("address", metavar="ADDR", help="the object"),
            Argument("--limit", type=positive, default=100, metavar="N", help="list N (100)"),
        ),
    )
)
