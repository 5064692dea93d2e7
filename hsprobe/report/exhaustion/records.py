"""What is known of each resource that can run out."""

from __future__ import annotations

from hsprobe._dataclasses import dataclass
from hsprobe.records import human_size
from hsprobe.report.records import Conclusion

NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Usage:
    """One row of the report's `resources`."""

    kind: str  # as in a conclusion about it
    name: str  # for a sentence
    unit: str  # "bytes", "count" or "percent"
    used: int | None  # None if it could not be told
    limit: int | None = None  # None if there is none, or it is not known
    set_by: str | None = None  # the flag or setting that gives the limit
    note: str | None = None  # on what `used` counts

    @property
    def share(self) -> float:
        """Of the limit; 0 without one."""
        return self.used / self.limit if self.used and self.limit else 0.0

    def amount(self, number: int | None) -> str | None:
        """A number in this row's unit, for people."""
        if number is None:
            return None
        return (
            human_size(number)
            if self.unit == "bytes"
            else f"{number:,}" + "%" * (self.unit == "percent")
        )

    def __str__(self) -> str:
        note = f", {self.note}" if self.note else ""
        if self.limit is None:
            return f"{self.amount(self.used) or 'an unknown amount'} in use{note}"
        limit = f"{self.amount(self.limit)} that {self.set_by} allows"
        if self.used is None:
            return f"the limit is the {limit}"
        return f"{self.amount(self.used)} in use of the {limit}{note}"


@dataclass(frozen=True)
class Finding:
    usage: Usage | None
    conclusion: Conclusion | None = None


def counted(count: int, noun: str, plural: str = "s") -> str:
    return f"{count:,} {noun}{plural * (count != 1)}"
