"""A report as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, tostring

from hsprobe.report.blocks import Block, blocks
from hsprobe.report.pictures import PICTURES, add

if TYPE_CHECKING:
    from hsprobe.records import Problem
    from hsprobe.report.records import Triage

STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 900px; margin: 2em auto; padding: 0 1em }
h2 { font-size: 1.15em; margin-top: 1.8em; border-bottom: 1px solid #8886 }
pre, code, td { font: 12.5px/1.5 ui-monospace, monospace; overflow-wrap: anywhere }
pre { white-space: pre-wrap; margin: .4em 0 }
ol { background: #e69f0022; border-left: 4px solid #e69f00; padding: .8em 1em .8em 2.2em }
li + li { margin-top: .7em }
table { border-collapse: collapse; margin: .5em 0 }
th, td { text-align: left; vertical-align: top; padding: 1px 14px 1px 0 }
th { font-size: 13px }
.number { text-align: right; white-space: nowrap }
svg { width: 100%; margin: .5em 0; font-size: 12px }
svg text { fill: currentColor }
"""


def _lines(parent: Element, lines: Sequence[str]) -> None:
    block = add(parent, "pre")
    for line in lines:
        add(block, "span", line).tail = "\n"


def _table(parent: Element, block: Block) -> None:
    table = add(parent, "table")
    for tag, row in [
        ("th", [each.lstrip(">") for each in block.headings]),
        *(("td", each) for each in block.rows),
    ]:
        line = add(table, "tr")
        for heading, cell in zip(block.headings, row):
            add(line, tag, "-" if cell is None else cell, class_="number" * heading.startswith(">"))


def render_page(triage: Triage, problems: Sequence[Problem]) -> str:
    page = Element("html", lang="en")
    head, body = SubElement(page, "head"), SubElement(page, "body")
    title = f"hsprobe report on pid {triage.stop.pid}" if triage.stop else "hsprobe report"
    add(head, "meta", charset="utf-8")
    add(
        head,
        "meta",
        http_equiv="Content-Security-Policy",
        content="default-src 'none'; style-src 'unsafe-inline'",
    )
    add(head, "meta", name="viewport", content="width=device-width")
    add(head, "title", title)
    SubElement(head, "style").text = STYLE
    add(body, "h1", title)
    ranked = add(body, "ol")
    for conclusion in triage.conclusions:
        item = add(ranked, "li")
        add(item, "strong", conclusion.summary)
        _lines(item, conclusion.evidence)
        add(add(item, "div", "Next: "), "code", conclusion.command)
    for name, heading, block in blocks(triage):
        section = add(body, "section", id=name)
        add(section, "h2", heading)
        _lines(section, block.lines)
        data = getattr(triage, name)
        picture = PICTURES[name](data) if name in PICTURES and data is not None else None
        if picture is not None:
            section.append(picture)
        if block.rows:
            _table(section, block)
    if problems:
        add(body, "h2", "What could not be read")
        _lines(body, list(map(str, problems)))
    return f"<!DOCTYPE html>\n{tostring(page, encoding='unicode', method='html')}\n"
