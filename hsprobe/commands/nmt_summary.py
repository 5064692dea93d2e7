"""`nmt summary` as the target's own jcmd would print it, down to the trailing blanks."""

from __future__ import annotations

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands.printer import Printer
from hsprobe.nmt.summary import Counter, Mapped, Space, Summary, TagSummary

if TYPE_CHECKING:
    from hsprobe.nmt.records import Site

SCALES = {"b": 0, "kb": 10, "mb": 20, "gb": 30}
INDENT = " " * 28


class Scale:
    def __init__(self, name: str) -> None:
        self.bytes = 1 << SCALES[name]
        self.unit = name.upper() if self.bytes > 1 else ""

    def amount(self, size: int | None) -> int:
        """Rounded to the nearest unit, halves up."""
        return ((size or 0) + self.bytes // 2) // self.bytes

    def __call__(self, size: int) -> str:
        return f"{self.amount(size)}{self.unit}"

    def totals(self, reserved: int, committed: int) -> str:
        return f"reserved={self(reserved)}, committed={self(committed)}"


class SummaryText:
    """Changes that came in updates go by what the VM records, and the others by its release."""

    def __init__(self, summary: Summary, release: int, scale: Scale, out: Printer) -> None:
        self.summary, self.scale, self.out = summary, scale, out
        self.mmap_peaks = summary.stacks.peak is not None
        self.malloc_peaks = summary.tags[0].malloc.peak_size is not None
        self.says_omitting = _core.release_has(release, "NMT_OMITTING_NOTE")
        self.counts_chunks = _core.release_has(release, "NMT_CHUNK_COUNT") or self.malloc_peaks
        self.peaks_keep_lines = (
            _core.release_has(release, "NMT_PEAKS_KEEP_LINES") and self.mmap_peaks
        )
        self.shows_overall_peak = _core.release_has(release, "NMT_OVERALL_PEAK")
        self.trailing = "" if _core.release_has(release, "NMT_NO_TRAILING_SPACE") else " "
        self.repeats_tag = _core.release_has(release, "NMT_REPEATED_TAG")

    def write(self) -> None:
        summary, scale, line = self.summary, self.scale, self.out.line
        line()
        line("Native Memory Tracking:")
        line()
        if self.says_omitting and scale.unit:
            line(f"(Omitting categories weighting less than 1{scale.unit})")
            line()
        line("Total: ", scale.totals(summary.reserved, summary.committed))
        if summary.malloc:
            malloc = summary.malloc
            peak = f", peak={scale(malloc.peak_size or 0)} #{malloc.peak_count}"
            line(
                f"       malloc: {scale(malloc.size)} #{malloc.count}",
                peak * self.shows_overall_peak,
            )
            mapped = scale.totals(summary.reserved - malloc.size, summary.committed - malloc.size)
            line(f"       mmap:   {mapped}")
            line()
        for tag in summary.tags:
            peaks = (tag.mmap.peak, tag.malloc.peak_size, tag.arena.peak_size)
            if self._visible(tag.reserved, *peaks * self.peaks_keep_lines):
                self._write_tag(tag)
        estimate = summary.stacks_committed_estimate
        if estimate is not None and estimate != summary.stacks.committed:
            line(
                f"Estimate: thread stacks have about {scale(estimate)} committed. The "
                f"{scale(summary.stacks.committed)} counted above dates from the VM's last report."
            )

    def _visible(self, *sizes: int | None) -> bool:
        return any(map(self.scale.amount, sizes))

    def _detail(self, text: str, trailing: str = "") -> None:
        self.out.line(INDENT, text, trailing)

    def _write_tag(self, tag: TagSummary) -> None:
        summary, scale = self.summary, self.scale
        totals = scale.totals(tag.reserved, tag.committed)
        if tag.id == "mtClassShared" and summary.shared_read_only is not None:
            totals += f", readonly={scale(summary.shared_read_only)}"
        self.out.line(f"-{tag.name:>26} ({totals})")
        if tag.id == "mtClass":
            self._write_class_counts()
        if tag.id == "mtThread":
            stacks = summary.stacks
            self._detail(f"(thread{'s' * self.mmap_peaks} #{summary.threads})")
            peak = f", peak={scale(stacks.peak)}" if stacks.peak else ""
            self._detail(f"(stack: {scale.totals(stacks.reserved, stacks.committed)}{peak})")
        if self._visible(tag.malloc.size, tag.malloc.peak_size):
            self._detail(self._malloc(tag), self.trailing)
        if self._visible(tag.mmap.reserved, tag.mmap.peak):
            self._detail(self._mmap(tag.mmap), self.trailing)
        if self._visible(tag.arena.size, tag.arena.peak_size if self.peaks_keep_lines else 0):
            arena = tag.arena
            self._detail(f"(arena={scale(arena.size)} #{arena.count}){peak_text(arena, scale)}")
        if tag.id == "mtNMT" and self._visible(summary.tracking_overhead):
            self._detail(f"(tracking overhead={scale(summary.tracking_overhead)})")
        if tag.id == "mtClass":
            self._write_space("Metadata:   ", summary.metaspace.metadata)
            self._write_space("Class space:", summary.metaspace.class_space)
        self.out.line(self.trailing)

    def _write_class_counts(self) -> None:
        instances, arrays = self.summary.instance_classes, self.summary.array_classes
        if instances is not None:
            self._detail(f"(classes #{instances + (arrays or 0)})")
        if arrays is not None:
            self._detail(f"(  instance classes #{instances}, array classes #{arrays})")

    def _malloc(self, tag: TagSummary) -> str:
        malloc = tag.malloc
        named = f" tag={tag.name}" if self.repeats_tag and tag.id != "mtNone" else ""
        counted = malloc.count and (tag.id != "mtChunk" or self.counts_chunks)
        count = f" #{malloc.count}" if counted else ""
        return f"(malloc={self.scale(malloc.size)}{named}{count}){peak_text(malloc, self.scale)}"

    def _mmap(self, mmap: Mapped) -> str:
        totals = self.scale.totals(mmap.reserved, mmap.committed)
        if mmap.peak is not None:
            totals += (
                ", at peak" if mmap.peak == mmap.committed else f", peak={self.scale(mmap.peak)}"
            )
        return f"(mmap: {totals})"

    def _write_space(self, title: str, space: Space | None) -> None:
        if space is None:
            return
        scale = self.scale
        waste = space.committed - space.used - (space.free or 0)
        self._detail(f"(  {title})")
        self._detail(f"(    {scale.totals(space.reserved, space.committed)})")
        self._detail(f"(    used={scale(space.used)})")
        if space.free is not None:
            self._detail(f"(    free={scale(space.free)})")
        share = 100 * waste / space.committed if space.committed else 0
        self._detail(f"(    waste={scale(waste)} ={share:.2f}%)")


def peak_text(counter: Counter | Site, scale: Scale) -> str:
    size = counter.size if isinstance(counter, Counter) else counter.committed
    if counter.peak_size is None or counter.peak_size < size:
        return ""
    if counter.peak_size == size:
        return " (at peak)"
    return f" (peak={scale(counter.peak_size)} #{counter.peak_count})"
