"""Writes a command's text. Whatever came from the target stays text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from hsprobe._typing import Callable
from hsprobe.records import human_size as human_size
from hsprobe.text import harmless as harmless

STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}
LINES_PER_WRITE = 1000


class Styled:
    def __init__(self, text: object, style: str) -> None:
        self.text = str(text)
        self.style = style

    def __str__(self) -> str:
        return self.text


class Printer:
    def __init__(self, write: Callable[[str], object], *, terminal: bool, colour: bool) -> None:
        self.terminal = terminal
        self._write = write
        self._colour = colour
        self._pending: list[str] = []

    def line(self, *parts: object) -> None:
        self._pending.append("".join(map(self._show, parts)))
        if len(self._pending) >= LINES_PER_WRITE:
            self.flush()

    def block(self, lines: Sequence[str]) -> None:
        """Lines that have already been through `harmless`."""
        self._pending += lines
        if len(self._pending) >= LINES_PER_WRITE:
            self.flush()

    def pairs(self, pairs: Iterable[tuple[str, object]]) -> None:
        """`label: value` lines with the values aligned. None leaves its line out."""
        shown = [(label, value) for label, value in pairs if value is not None]
        width = max((len(label) for label, _ in shown), default=0)
        for label, value in shown:
            self.line(f"{label}:".ljust(width + 2), value)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Aligned columns. A heading that starts with `>` aligns right; None shows as `-`."""
        body = [["-" if cell is None else cell for cell in row] for row in rows]
        lines: list[Sequence[object]] = [
            [Styled(heading.lstrip(">"), "bold") for heading in headings],
            *body,
        ]
        lengths = [[len(harmless(str(cell))) for cell in line] for line in lines]
        widths = [max(column) for column in zip(*lengths)]
        for line, line_lengths in zip(lines, lengths):
            parts: list[object] = []
            for heading, cell, length, width in zip(headings, line, line_lengths, widths):
                pad = " " * (width - length)
                parts += (pad, cell, "  ") if heading.startswith(">") else (cell, pad, "  ")
            while parts and not str(parts[-1]).strip():
                parts.pop()
            self.line(*parts)

    def flush(self) -> None:
        lines, self._pending = self._pending, []
        if lines:
            self._write("\n".join(lines) + "\n")

    def _show(self, part: object) -> str:
        text = harmless(str(part))
        if self._colour and isinstance(part, Styled):
            return f"\x1b[{STYLES[part.style]}m{text}\x1b[0m"
        return text
