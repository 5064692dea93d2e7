"""Times and durations, to and from text. Both are counted in nanoseconds."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone

MILLISECOND, SECOND = 10**6, 10**9
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def to_datetime(nanos: int) -> datetime:
    return EPOCH + timedelta(microseconds=nanos // 1000)


def duration_nanos(duration: timedelta) -> int:
    """As far as 64 bits reach."""
    return max(1 - (1 << 63), min(duration // timedelta(microseconds=1) * 1000, (1 << 63) - 1))


def time_nanos(moment: datetime) -> int:
    """A time without a zone is in UTC, as all are shown."""
    return duration_nanos(moment.replace(tzinfo=moment.tzinfo or timezone.utc) - EPOCH)


def time_text(nanos: int) -> str:
    """ISO 8601 in UTC, to the millisecond."""
    return to_datetime(nanos).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def span_text(first: int | None, last: int | None) -> str | None:
    if first is None or last is None:
        return None
    start, end = time_text(first), time_text(last)
    day, _, clock = end.partition("T")
    return f"{start} to {clock if start.startswith(day) else end}"


def _rounded(amount: int, unit: int) -> int:
    return (amount + unit // 2) // unit * unit


def duration_text(nanos: int) -> str:
    """To three figures or two units, as `jfr print` has it."""
    if nanos <= 0:
        return f"-{duration_text(-nanos)}" if nanos else "0 s"
    if nanos < MINUTE:
        nanos = _rounded(nanos, 10 ** max(len(str(nanos)) - 3, 0))
    else:
        nanos = _rounded(nanos, SECOND if nanos < HOUR else MINUTE if nanos < DAY else HOUR)
    if nanos < SECOND:
        return f"{nanos / MILLISECOND:.{min(9 - len(str(nanos)), 6)}f} ms"
    if nanos < MINUTE:
        return f"{nanos / SECOND:.{12 - len(str(nanos))}f} s"
    if nanos < HOUR:
        return f"{nanos // MINUTE} m {nanos % MINUTE // SECOND} s"
    if nanos < DAY:
        return f"{nanos // HOUR} h {nanos % HOUR // MINUTE} m"
    return f"{nanos // DAY} d {nanos % DAY // HOUR} h"
