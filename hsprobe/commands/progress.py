"""The progress bar, with an estimate of the time that its step has left."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hsprobe import _hooks

WIDTH = 30
SECONDS_BEFORE_ESTIMATE = 1
ERASE = "\r\x1b[K"


def rough_time(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    return f"{round(seconds / 60)} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


class ProgressBar:
    def __init__(self) -> None:
        self._task, self._done = "", 0
        self._first_seen, self._first_done = 0.0, 0

    def line(self, task: str, done: int, total: int, now: float) -> str:
        if task != self._task or done < self._done:
            self._first_seen, self._first_done = now, done
        self._task, self._done = task, done
        if not total:
            return f"{task}..."
        bar = f"{task} [{'#' * (min(done, total) * WIDTH // total):<{WIDTH}}]"
        seconds = now - self._first_seen
        if seconds < SECONDS_BEFORE_ESTIMATE or not self._first_done < done < total:
            return bar
        return f"{bar} {rough_time(seconds * (total - done) / (done - self._first_done))} left"


@contextmanager
def showing_progress() -> Iterator[None]:
    """Straight to the terminal, since a debugger may hold back what goes through it."""
    bar, shown = ProgressBar(), ""

    def write(line: str) -> None:
        nonlocal shown
        if line != shown:
            shown = line
            with suppress(OSError):
                os.write(2, (ERASE + line).encode())

    def show(task: str, done: int, total: int) -> None:
        write(bar.line(task, done, total, time.monotonic()))

    _hooks.show_progress = show if os.isatty(2) else None
    try:
        yield
    finally:
        _hooks.show_progress = None
        write("")
