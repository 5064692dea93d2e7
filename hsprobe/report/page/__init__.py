"""A report as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, tostring

from hsprobe._typing import TYPE_CHECKING
from hsprobe.report.blocks import Block, blocks
from hsprobe.report.page.elements import add
from hsprobe.report.page.style import STYLE
from hsprobe.report.records import Rank

if TYPE_CHECKING:
    from hsprobe.records import Problem
    from hsprobe.report.records import Conclusion, Triage

_PAIR = re.compile(r"([A-Z][\w ,'-]{0,28}): +(\S.*)")
_CODE = re.compile(r"\s|#\d|0x")


def _form(line: str) -> str:
    return "pre" if _CODE.match(line) else "dl" if _PAIR.fullmatch(line) else "p"


def _lines(parent: Element, lines: Sequence[str]) -> None:
    """Frames and whatever else is indented keep their columns. The rest is prose, or pairs."""
    for form, some in groupby(filter(None, lines), _form):
        block = parent if form == "p" else add(parent, form)
        for line in some:
            if form == "dl":
                name, value = line.split(":", 1)
                add(block, "dt", name)
                add(block, "dd", value.strip())
            else:
                add(block, "span" if form == "pre" else "p", line).tail = "\n"


def _table(parent: Element, block: Block) -> None:
    table = add(parent, "table")
    for tag, row in [
        ("th", [each.lstrip(">") for each in block.headings]),
        *(("td", each) for each in block.rows),
    ]:
        line = add(table, "tr")
        for heading, cell in zip(block.headings, row):
            add(line, tag, "-" if cell is None else cell, class_="number" * heading.startswith(">"))


def _conclusion(parent: Element, conclusion: Conclusion) -> None:
    tone = "alarm" if conclusion.rank <= Rank.HELD_UP else "watch"
    item = add(parent, "li", class_="calm" if conclusion.kind == "nothing" else tone)
    heading = add(item, "h3", conclusion.summary)
    if conclusion.is_inferred:
        add(heading, "span", "inferred", class_="tag")
    evidence = add(item, "ul")
    for line in conclusion.evidence:
        add(evidence, "li", line)
    advice = add(item, "dl")
    if conclusion.remedy:
        add(advice, "dt", "Remedy")
        add(advice, "dd", conclusion.remedy)
    if conclusion.command:
        add(advice, "dt", "Next")
        add(add(advice, "dd"), "code", conclusion.command)


def _head(page: Element, title: str) -> None:
    head = add(page, "head")
    add(head, "meta", charset="utf-8")
    policy = "default-src 'none'; style-src 'unsafe-inline'"
    add(head, "meta", http_equiv="Content-Security-Policy", content=policy)
    add(head, "meta", name="viewport", content="width=device-width")
    add(head, "title", title)
    SubElement(head, "style").text = STYLE


def render_page(
    triage: Triage, problems: Sequence[Problem], pictures: Mapping[str, Sequence[Element]]
) -> str:
    """`pictures` has those of each section, by its name."""
    page, stop = Element("html", lang="en"), triage.stop
    title = f"hsprobe report on pid {stop.pid}" if stop else "hsprobe report"
    _head(page, title)
    body = add(page, "body")
    header = add(body, "header")
    add(header, "h1", title)
    if stop:
        add(header, "p", " · ".join(filter(None, [stop.program, stop.java])))
    ranked = add(body, "ol", class_="conclusions")
    for conclusion in triage.conclusions:
        _conclusion(ranked, conclusion)
    links = add(body, "nav")

    def section(name: str, heading: str) -> Element:
        add(links, "a", heading, href=f"#{name}")
        element = add(body, "section", id=name)
        add(element, "h2", heading)
        return element

    if problems:
        _lines(section("problems", "What could not be read"), list(map(str, problems)))
    for name, heading, block in blocks(triage):
        element = section(name, heading)
        element.extend(pictures.get(name, ()))
        _lines(element, block.lines)
        if block.rows:
            _table(element, block)
    return f"<!DOCTYPE html>\n{tostring(page, encoding='unicode', method='html')}\n"
