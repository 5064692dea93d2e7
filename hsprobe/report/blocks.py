"""A report's sections as lines and tables, which the text and the page both show."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._dataclasses import replace
from hsprobe._typing import TYPE_CHECKING
from hsprobe.report.section import Block
from hsprobe.report.sources import SECTIONS

if TYPE_CHECKING:
    from hsprobe.report.records import Triage

__all__ = ["Block", "blocks"]

WHOLE = ("stack",)  # a line that was left out would mislead


def _unsaid(block: Block, said: dict[str, int]) -> Block:
    """Without the lines that a conclusion has shown. `said` gives each one's rank."""
    repeated = [said[line.strip()] for line in block.lines if line.strip() in said]
    lines = [line for line in block.lines if line.strip() not in said]
    if not repeated:
        return block
    is_quiet = block.is_quiet or not (lines or block.rows)
    return replace(block, lines=[f"See conclusion {min(repeated)}", *lines], is_quiet=is_quiet)


def blocks(triage: Triage) -> Iterator[tuple[str, str, Block]]:
    """Each section's name, title and content."""
    said = {line: rank for rank, each in enumerate(triage.conclusions, 1) for line in each.evidence}
    for section in SECTIONS:
        name, content = section.name, getattr(triage, section.name)
        if content is not None and (block := section.show(content)):
            yield name, section.title, block if name in WHOLE else _unsaid(block, said)
        elif name in triage.absent:
            yield name, section.title, Block([f"Not available: {triage.absent[name]}"])
    if unsaid := [each.reason for each in triage.ruled_out if each.reason not in said]:
        yield "ruled_out", "Ruled out", Block(unsaid)
