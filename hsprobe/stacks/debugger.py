"""What a debugger's plugin tells this topic."""

from __future__ import annotations

from hsprobe._typing import Callable

# The kernel's id of the thread that the user has selected.
selected_thread: Callable[[], int | None] = lambda: None  # noqa: E731
