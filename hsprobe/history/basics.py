"""What a ticket begins with: when the process stopped, and the limits that the VM ran under."""

from __future__ import annotations

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING
from hsprobe.history import History
from hsprobe.runtime import Basics

if TYPE_CHECKING:
    from hsprobe.context import Context
    from hsprobe.runtime import Flags

# Each limit's flag, and the bytes in its unit. 0, and a size that nothing has, stand for none.
LIMITS = {
    "heap": ("MaxHeapSize", 1),
    "metaspace": ("MaxMetaspaceSize", 1),
    "direct memory": ("MaxDirectMemorySize", 1),
    "code cache": ("ReservedCodeCacheSize", 1),
    "thread stack": ("ThreadStackSize", 1024),
}
NO_LIMIT = 1 << 62


def _limits(flags: Flags) -> dict[str, int | None]:
    values = {flag.name: flag.value for flag in flags}
    limits: dict[str, int | None] = {}
    for name, (flag, unit) in LIMITS.items():
        value = values.get(flag)
        if isinstance(value, int):
            limits[name] = value * unit if 0 < value < NO_LIMIT else None
    if limits.get("direct memory", 0) is None and "heap" in limits:
        limits["direct memory"] = limits["heap"]  # the JDK's default, give or take a survivor space
    return limits


def read_basics(context: Context) -> Basics:
    names = "".join(f"{flag}\0" for flag, _ in LIMITS.values())
    with context.paused():
        clock, flags = History(context).clock(), _core.vm_named_flags(context.session, names)
        machine = _core.vm_machine(context.session)
    return Basics(
        flags.problems,
        clock.wall_time(0),
        clock.wall_time(clock.uptime),
        clock.uptime,
        clock.uptime_source,
        clock.uptime_text,
        _limits(flags),
        machine,
    )
