"""`nmt …`."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._dataclasses import replace
from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Argument, Call, Command, positive, register
from hsprobe.commands.nmt_summary import SCALES, Scale, SummaryText, peak_text
from hsprobe.commands.printer import Printer, Styled
from hsprobe.records import human_size

if TYPE_CHECKING:
    from hsprobe.nmt.diff import Diff
    from hsprobe.nmt.records import CallStack, Interval, Node, Regions, Sites, Tree, Trees
    from hsprobe.nmt.summary import Summary

STATE_STYLES = {"released": "dim", "reserved": "yellow", "committed": "green"}


SCALE = Argument(
    "--scale", type=str.lower, choices=list(SCALES), default="kb", help="unit of sizes"
)
TAG = Argument(
    "--tag", action="append", default=[], help="only this tag, as mtGC or GC; may be repeated"
)
LIMIT = Argument("--limit", type=positive, metavar="N", help="only the first N sites")


def render_summary(summary: Summary, call: Call, out: Printer) -> None:
    SummaryText(summary, call.vm.identity.release, Scale(call.options.scale), out).write()


def write_stack(stack: CallStack, indent: str, out: Printer) -> None:
    for frame in stack:
        elsewhere = frame.function and frame.module != "libjvm.so"
        module = f" in {frame.module}" if elsewhere else ""
        out.line(f"{indent}[{frame.address:#018x}] {frame}{module}".rstrip())


def range_text(start: int, size: int) -> str:
    return f"[{start:#018x} - {start + size:#018x}]"


def render_regions(result: Regions, call: Call, out: Printer) -> None:
    scale = Scale(call.options.scale)
    out.line("Virtual memory map:")
    if not result.regions:
        out.line("No region matches.")
    for region in result:
        whole = region.committed == region.size
        state = "reserved and committed" if whole else "reserved"
        out.line()
        out.line(
            f"{range_text(region.start, region.size)} {state} {scale(region.size)}",
            f" for {region.tag}",
            " from" * bool(region.stack),
        )
        write_stack(region.stack, " " * 4, out)
        if whole and len(region.parts) == 1 and region.parts[0].stack == region.stack:
            continue
        for part in region.parts:
            out.line()
            text = f"\t{range_text(part.start, part.size)} committed {scale(part.size)}"
            out.line(text, " from" * bool(part.stack))
            write_stack(part.stack, " " * 12, out)


def interval_text(interval: Interval) -> Styled:
    tag = "" if interval.state == "released" else f" {interval.tag}"
    return Styled(interval.state + tag, STATE_STYLES[interval.state])


def branches(tree: Tree) -> Iterator[tuple[str, Node]]:
    """The tree on its side, in address order: a left child stands above its parent."""
    open_below: dict[int, bool] = {}  # by depth: whether a line runs on down from there
    nodes = list(tree.nodes)
    for index, node in enumerate(nodes):
        if node.side is None:
            yield "  " * node.depth, node
            continue
        indent = "".join(
            "|  " if open_below.get(depth) else "   " for depth in range(1, node.depth)
        )
        yield indent + {"root": "", "left": ".--", "right": "`--"}[node.side], node
        open_below[node.depth] = node.side == "left"
        has_right = index + 1 < len(nodes) and nodes[index + 1].depth > node.depth
        open_below[node.depth + 1] = has_right


def render_trees(result: Trees, call: Call, out: Printer) -> None:
    for number, tree in enumerate(result):
        if number:
            out.line()
        name = tree.name[:1].upper() + tree.name[1:]
        out.line(Styled(f"{name} ({tree.kind}, {len(tree.nodes)} nodes)", "bold"))
        for branch, node in branches(tree):
            balance = node.colour or (node.priority is not None and f"priority {node.priority:#x}")
            out.line(
                f"{branch}{node.position:#x}  ",
                interval_text(node.incoming),
                " -> ",
                interval_text(node.outgoing),
                Styled(f"  ({f'{balance}, ' if balance else ''}node {node.address:#x})", "dim"),
            )


def render_sites(result: Sites, call: Call, out: Printer) -> None:
    scale = Scale(call.options.scale)
    shown = [site for site in result if scale.amount(max(site.reserved, site.peak_size or 0))]
    for site in shown:
        write_stack(site.stack, "", out)
        tag = f" tag={site.tag}" if site.tag else ""
        if site.kind == "malloc":
            figures = f"(malloc={scale(site.committed)}{tag} #{site.count}){peak_text(site, scale)}"
        else:
            figures = f"(mmap: {scale.totals(site.reserved, site.committed)}{tag} #{site.count})"
        out.line(" " * 29, figures)
        out.line()
    if len(shown) < len(result.sites):
        omitted = len(result.sites) - len(shown)
        out.line(
            f"({omitted} call sites of less than 1{scale.unit or ' byte'} each are not shown.)"
        )


def run_diff(call: Call) -> Diff:
    from hsprobe.saved import is_saved

    path = call.options.baseline
    if is_saved(path):
        result = call.vm.nmt.diff(path)
    else:
        with call.vm.open_another(path) as baseline:
            result = call.vm.nmt.diff(baseline)
    return replace(result, sites=result.sites[: call.options.limit])


def render_diff(result: Diff, call: Call, out: Printer) -> None:
    scale = Scale(call.options.scale)

    def growth(size: int) -> str:
        return f"{'-' if size < 0 else '+'}{scale(abs(size))}" if scale.amount(abs(size)) else ""

    rows = [
        (
            tag.name,
            scale(tag.committed),
            growth(tag.committed_growth),
            scale(tag.reserved),
            growth(tag.reserved_growth),
        )
        for tag in result.tags
        if growth(tag.committed_growth) or growth(tag.reserved_growth)
    ]
    total = (
        "Total",
        scale(result.committed),
        growth(result.committed_growth),
        scale(result.reserved),
        growth(result.reserved_growth),
    )
    out.table(["Tag", ">Committed", ">Growth", ">Reserved", ">Growth"], [*rows, total])
    if result.baseline_unit > scale.bytes:
        out.line()
        unit, half = human_size(result.baseline_unit), human_size(result.baseline_unit // 2)
        out.line(f"The baseline is rounded to {unit}, so each growth may be off by {half}.")
    if result.sites_not_compared:
        out.line()
        out.line(f"Call sites are not compared: {result.sites_not_compared}.")
    for site in result.sites:
        if not growth(site.committed_growth) and not growth(site.reserved_growth):
            continue
        out.line()
        write_stack(site.stack, "", out)
        figures = ["malloc" if site.kind == "malloc" else "mmap: reserved"]
        figures[0] += f"={scale(site.reserved)}"
        figures.append(growth(site.reserved_growth))
        if site.kind == "mmap":
            figures += f"committed={scale(site.committed)}", growth(site.committed_growth)
        figures += f"tag={site.tag}" if site.tag else "", f"#{site.count} {site.count_growth:+}"
        out.line(" " * 29, f"({' '.join(filter(None, figures))})")


register(
    Command(
        "nmt summary",
        "Native memory by tag, as jcmd prints it",
        lambda call: call.vm.nmt.summary(),
        render_summary,
        (SCALE,),
    )
)
register(
    Command(
        "nmt regions",
        "Reserved regions with their committed parts, tags and call stacks",
        lambda call: call.vm.nmt.regions(tags=call.options.tag, address=call.options.address),
        render_regions,
        (TAG, Argument("--address", metavar="ADDR", help="only the region that holds it"), SCALE),
    )
)
register(
    Command(
        "nmt tree",
        "NMT's raw nodes, each with the state and tag before and after it",
        lambda call: call.vm.nmt.trees(),
        render_trees,
    )
)
register(
    Command(
        "nmt sites",
        "The call sites of malloc and mmap, largest first",
        lambda call: call.vm.nmt.sites(
            tags=call.options.tag, kind=call.options.kind, limit=call.options.limit
        ),
        render_sites,
        (TAG, Argument("--kind", choices=["malloc", "mmap"], help="only these"), LIMIT, SCALE),
    )
)
register(
    Command(
        "nmt diff",
        "Growth per tag and call site since an earlier core or saved report",
        run_diff,
        render_diff,
        (
            Argument(
                "baseline",
                metavar="BASELINE",
                help="a core, jcmd's text, or saved `nmt summary --json` or `nmt sites --json`",
            ),
            LIMIT,
            SCALE,
        ),
    )
)
