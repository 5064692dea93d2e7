"""All threads' stacks, merged from their outermost frames down. A frame is as wide as its threads
are many."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from hsprobe._typing import TYPE_CHECKING, NamedTuple
from hsprobe.report.page.elements import COLOURS, add, figure, legend, without_package

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from hsprobe.stacks.groups import Group

STATES = {"RUNNABLE": COLOURS[2], "BLOCKED": COLOURS[5], "WAITING": COLOURS[4]}
MIXED = COLOURS[-1]
MOST_BRANCHES, MOST_FORKS, NARROWEST_SHARE = 24, 40, 0.002
LONGEST_RUN = 7
JDK_PACKAGES = ("java.", "javax.", "jdk.", "sun.", "com.sun.")


class Stack(NamedTuple):
    methods: tuple[str, ...]  # the outermost first
    threads: int
    state: str
    name: str


def _cell(parent: Element, text: str, title: str, stacks: Sequence[Stack], kind: str = "") -> None:
    states = Counter[str]()
    for each in stacks:
        states[each.state] += each.threads
    colour = STATES.get(next(iter(states)), MIXED) if len(states) == 1 else MIXED
    counts = ", ".join(f"{count:,} {state}" for state, count in states.most_common())
    title = f'{title}: {counts}, such as "{stacks[0].name}"'
    add(parent, "p", text, title=title, style=f"background:{colour}50", class_=kind)


def _kept(run: Sequence[str]) -> set[int]:
    """Of a long run: where it starts, the application's last frames, and what they called."""
    if len(run) <= LONGEST_RUN:
        return set(range(len(run)))
    own = [at for at, method in enumerate(run) if not method.startswith(JDK_PACKAGES)][-3:]
    return {0, *own, min(own[-1] + 1 if own else 1, len(run) - 1), len(run) - 1}


def _draw_run(column: Element, run: Sequence[str], stacks: Sequence[Stack]) -> None:
    before = -1
    for at in sorted(_kept(run)):
        if at - before > 1:
            left_out = run[before + 1 : at]
            text = f"… {len(left_out)} frame{'s' * (len(left_out) > 1)}"
            _cell(column, text, " → ".join(left_out[:40]), stacks, "folded")
        class_name, _, method = run[at].rpartition(".")
        _cell(column, f"{without_package(class_name)}.{method}", run[at], stacks)
        before = at


def _draw(parent: Element, stacks: Sequence[Stack], depth: int, forks: int, least: float) -> None:
    branches: dict[str, list[Stack]] = {}
    for each in (each for each in stacks if len(each.methods) > depth):
        branches.setdefault(each.methods[depth], []).append(each)
    whole, row = sum(each.threads for each in stacks), add(parent, "div", class_="row")
    widths = {key: sum(each.threads for each in some) for key, some in branches.items()}
    narrow: list[Stack] = []
    for rank, key in enumerate(sorted(widths, key=lambda key: -widths[key])):
        some = branches[key]
        if rank >= MOST_BRANCHES or widths[key] < least or forks == MOST_FORKS:
            narrow += some
            continue
        column = add(row, "div", style=f"width:{widths[key] / whole:.3%}")
        shared = zip(*(each.methods[depth:] for each in some))
        length = next((at for at, names in enumerate(shared) if len(set(names)) > 1), None)
        end = min(len(each.methods) for each in some) if length is None else depth + length
        _draw_run(column, some[0].methods[depth:end], some)
        _draw(column, some, end, forks + 1, least)
    if narrow:
        count = sum(each.threads for each in narrow)
        column = add(row, "div", style=f"width:{count / whole:.3%}")
        _cell(column, f"{count:,} more", "other stacks", narrow, "folded")


def flames(groups: Sequence[Group]) -> Element | None:
    stacks = [
        Stack(
            tuple(str(frame.method) for frame in reversed(group.frames)),
            group.count,
            (group.state or "unknown").removeprefix("TIMED_"),
            group.names[0] or "?",
        )
        for group in groups
        if group.frames
    ]
    threads = sum(each.threads for each in stacks)
    if not threads:
        return None
    caption = f"Of the {threads:,} threads with Java frames. Calls go down, and width is threads."
    picture = figure("Stacks", caption)
    _draw(add(picture, "div", class_="flames"), stacks, 0, 0, threads * NARROWEST_SHARE)
    legend(picture, ((name, f"{colour}90") for name, colour in [*STATES.items(), ("mixed", MIXED)]))
    return picture
