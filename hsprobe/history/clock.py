"""When the VM started, and for how long it had run."""

from __future__ import annotations

import time

from hsprobe._dataclasses import dataclass


@dataclass(frozen=True)
class Clock:
    started: float | None  # seconds since 1970
    start_is_inferred: bool  # without the counters: from the last safepoint
    uptime: float | None  # seconds
    # "counter": up to 50 ms short. "timer": the VM's next timed wake-up, so up to some seconds
    # over. "event": its latest event, so only a lower bound.
    uptime_source: str | None

    def wall_time(self, uptime: float | None) -> str | None:
        """A moment of the VM's life as ISO 8601 in UTC, to the millisecond."""
        if self.started is None or uptime is None:
            return None
        seconds, micros = divmod(round((self.started + uptime) * 1e6), 10**6)
        return time.strftime(f"%Y-%m-%dT%H:%M:%S.{micros // 1000:03}Z", time.gmtime(seconds))

    @property
    def uptime_text(self) -> str | None:
        """Such as "about 3 h 25 m". It says where the uptime is no more than an estimate."""
        if self.uptime is None:
            return None
        qualifier = {"timer": "about ", "event": "at least "}.get(self.uptime_source or "", "")
        return qualifier + seconds_text(self.uptime)


def seconds_text(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days} d {hours} h"
    if hours:
        return f"{hours} h {minutes} m"
    return f"{minutes} m {rest} s" if minutes else f"{seconds:.1f} s"


def clock_from_parts(
    started_millis: int | None,
    start_is_inferred: bool,
    uptime_nanos: int | None,
    uptime_source: str | None,
) -> Clock:
    started = None if started_millis is None else started_millis / 1e3
    uptime = None if uptime_nanos is None else uptime_nanos / 1e9
    return Clock(started, start_is_inferred, uptime, uptime_source)
