"""Calls from the C core back into Python."""

from __future__ import annotations

from hsprobe._typing import Callable

show_progress: Callable[[str, int, int], None] | None = None
was_interrupted: Callable[[], bool] | None = None  # for a host that keeps Ctrl-C from Python


class StartOver(BaseException):
    """The copy of a process lacks what the work needs. No handler of errors must pass over this."""


def start_over() -> None:
    raise StartOver


def progress(task: str | None, done: int, total: int) -> None:
    if was_interrupted and was_interrupted():
        raise KeyboardInterrupt
    if task and show_progress:
        show_progress(task, done, total)
