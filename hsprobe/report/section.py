"""What each section of a report is made of: how it is read, and how it is shown."""

from __future__ import annotations

from collections.abc import Sequence

from hsprobe._dataclasses import dataclass
from hsprobe._typing import TYPE_CHECKING, Any, Callable, Generic, TypeVar, cast
from hsprobe.errors import Error, UnavailableError
from hsprobe.records import Problem, Result

if TYPE_CHECKING:
    from hsprobe.report.records import Verdict
    from hsprobe.topics import Topics

T = TypeVar("T")
R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class Block:
    lines: Sequence[str] = ()
    headings: Sequence[str] = ()  # as for Printer.table
    rows: Sequence[Sequence[object]] = ()
    is_quiet: bool = False  # it tells nothing new: the text leaves it out, and the page keeps it


@dataclass(frozen=True)
class Section(Generic[T]):
    name: str  # its field in `Triage`, and so its key in JSON
    title: str
    read: Callable[[Reader], T | None]  # None if there is nothing to say
    show: Callable[[T], Block | None]  # None keeps it out of the text and the page


class Reader:
    """Reads each thing once. What fails is noted, and leaves the rest intact."""

    def __init__(self, vm: Topics, with_strings: bool) -> None:
        self.vm = vm
        self.with_strings = with_strings  # whether text from the target's heap may be shown
        self.problems: list[Problem] = []
        self.absent: dict[str, str] = {}
        # What a section concludes as it is read, where that decides what more to read.
        self.verdicts: list[Verdict] = []
        self._sections: dict[str, Any] = {}
        self._results: dict[object, Result | Error] = {}

    def get(self, section: Section[T]) -> T | None:
        """A section's content. One section may ask for another."""
        if section.name not in self._sections:
            self._sections[section.name] = self.section(section.name, lambda: section.read(self))
        return cast("T | None", self._sections[section.name])

    def section(self, name: str, read: Callable[[], T]) -> T | None:
        """What `read` gives, or None with the reason in `absent`."""
        try:
            return read()
        except Error as cause:
            self.absent[name] = str(cause)
            if not isinstance(cause, UnavailableError):
                self.problems.append(Problem(f"the section `{name}`", str(cause)))
            return None

    def optional(self, what: str, read: Callable[[], T]) -> T | None:
        """The same for a part of a section, which does without it."""
        try:
            return read()
        except UnavailableError:
            return None
        except Error as cause:
            self.problems.append(Problem(what, str(cause)))
            return None

    def take(self, result: R) -> R:
        """Make the result's problems the report's."""
        self.problems += result.problems
        return result

    def once(self, read: Callable[[Topics], R]) -> R:
        """A result that several sections need, such as `thread_dump`."""
        if read not in self._results:
            try:
                self._results[read] = self.take(read(self.vm))
            except Error as cause:
                self._results[read] = cause
        result = self._results[read]
        if isinstance(result, Error):
            raise result
        return cast("R", result)
