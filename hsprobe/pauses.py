"""Keeps the pauses of a running JVM short: rehearse the work, copy what it read, resume, and do the
work on the copy. native/target/copy.h has the reasons."""

from __future__ import annotations

import warnings
import weakref
from _thread import RLock
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hsprobe import _core
from hsprobe._dataclasses import dataclass, replace
from hsprobe._hooks import StartOver
from hsprobe._typing import TYPE_CHECKING, Any, Callable, TypeVar, cast
from hsprobe.errors import Error, InputError, PauseLimitError, PauseWarning
from hsprobe.records import human_size, unwarned

if TYPE_CHECKING:
    from hsprobe.layout import Layouts

T = TypeVar("T")

# The parts of a scope, as in native/target/copy.h.
VM_DATA, USED_HEAP, NATIVE_MEMORY, FREE_HEAP = 1, 2, 4, 8
ALL_MEMORY = VM_DATA | USED_HEAP | NATIVE_MEMORY | FREE_HEAP

# The seconds that a rehearsal took.
QUICK = 0.001  # a copy would take as long
WORTH_A_TRY = 0.1  # of a copy that a busy JVM will probably spoil
LONG = 1.0
SHARE_ON_COPY = 0.5  # of those seconds, once the pages have been read in one go
MOST_COPIES = 3
HOPELESS = 4  # times the limit


@dataclass(frozen=True)
class Pause:
    """How long a running JVM stood still for one command or call."""

    count: int  # more than one if a copy lacked something, or for a command of several steps
    seconds: float  # in all
    longest_seconds: float
    copied_bytes: int  # 0 if the JVM was read in place

    def __str__(self) -> str:
        times = f" {self.count} times," if self.count > 1 else ""
        copied = f", to copy {human_size(self.copied_bytes)}" if self.copied_bytes else ""
        in_all = " in all" if times else ""
        return f"the JVM was paused{times} for {span(self.seconds)}{in_all}{copied}"


NO_PAUSE = Pause(0, 0.0, 0.0, 0)


@dataclass(frozen=True)
class Log:
    count: int
    seconds: float
    longest_seconds: float
    reached_limit: bool


@dataclass(frozen=True)
class Lesson:
    """What a run of the work has shown, in a rehearsal or on a copy."""

    needs: int  # the scope that it asked for
    fresh_places: int  # where the pages lie that no earlier run read; 0 if there are none
    pauses: int  # that it would make, left to itself
    is_cut_short: bool
    seconds: float  # from the first of those pauses to the end of the last

    @property
    def is_timed(self) -> bool:
        """It did all that the real run will."""
        return not self.needs and not self.is_cut_short


@dataclass(frozen=True)
class Plan:
    bytes: int
    room: int
    seconds: float
    fits: bool
    fits_file: bool


def span(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{seconds * 1000:.{int(seconds < 0.01)}f} ms"


def widened(scope: int, places: int) -> int:
    """The next scope that holds more of those places."""
    wider = {VM_DATA: NATIVE_MEMORY, USED_HEAP: FREE_HEAP}
    again = sum(wider[each] for each in wider if each & places & scope)
    return scope | places | again | (VM_DATA if places else 0)


def _warn(message: str) -> None:
    warnings.warn(message, PauseWarning, stacklevel=2)


class Pauser:
    """Makes every pause of one running JVM."""

    def __init__(self, session: _core.Session, layouts: Layouts, limit: float | None) -> None:
        self._session, self._layouts = session, layouts
        self.limit = limit
        self.say: Callable[[str], None] = _warn
        self.last = NO_PAUSE
        self.is_long_work = False  # the work has called `at_one_moment`
        self._user = RLock()
        self._depth = 0  # of `accounting`
        self._other = NO_PAUSE  # what the session's log lacks
        self._has_moment = False  # calls are neither rehearsed nor copied for
        self._is_rehearsing = self._is_on_copy = self._is_final = False
        self._readers: dict[str, Callable[[], object]] = {}
        self._readings: dict[str, Any] = {}
        session.set_pauser(weakref.ref(self))

    @property
    def has_moment(self) -> bool:
        """Whether calls already see one moment."""
        return self._has_moment or self._is_final

    @contextmanager
    def accounting(self) -> Iterator[None]:
        """The pauses within the outermost of these share the limit, and add up to `last`."""
        if not self._user.acquire(blocking=False):
            raise InputError("this JVM is in use by another thread. Open it once for each thread")
        self._depth += 1
        try:
            if self._depth == 1:
                self._other = NO_PAUSE
                _core.start_pause_log(self._session, int(min(self.limit or 0, 1e9) * 1e9 + 0.999))
            yield
        finally:
            self._depth -= 1
            with suppress(Error):  # it was closed meanwhile
                self.last = self.so_far()
            self._user.release()

    def so_far(self) -> Pause:
        log, other = _core.pause_log(self._session), self._other
        return Pause(
            log.count + other.count,
            round(log.seconds + other.seconds, 6),
            round(max(log.longest_seconds, other.longest_seconds), 6),
            other.copied_bytes,
        )

    @contextmanager
    def held(self) -> Iterator[None]:
        """Really holds the process, unless a rehearsal or a copy stands in for it."""
        with self.accounting(), self._one_moment():
            try:
                self._session.pause()
                try:
                    yield
                finally:
                    self._session.resume()
            except Error:
                self._check_limit()
                raise
            self._check_limit()  # a report would pass over what it could no longer read

    @contextmanager
    def _one_moment(self) -> Iterator[None]:
        before, self._has_moment = self._has_moment, True
        try:
            yield
        finally:
            self._has_moment = before

    def briefly(self, work: Callable[[], T]) -> T:
        """The work's result at one moment. It runs several times, so it must change nothing."""
        with self.accounting():
            if self.has_moment:
                return work()
            self.is_long_work = False
            try:
                with self._one_moment():
                    return self._find_way(work)
            except Error:
                self._check_limit()
                raise
            finally:
                self._readers, self._readings = {}, {}
                with suppress(Error):
                    _core.forget_copy(self._session)

    def in_pause(self, name: str, read: Callable[[], T]) -> T:
        """For files that must be read at the same moment as the memory."""
        if not self._is_on_copy:
            if self._is_rehearsing:
                self._readers[name] = read
            return read()
        if name not in self._readings:
            self._readers[name] = read
            raise StartOver
        if isinstance(self._readings[name], Error):
            raise self._readings[name]
        return cast("T", self._readings[name])

    def _find_way(self, work: Callable[[], T]) -> T:
        seen, scope = self._rehearse(work), 0
        if seen.is_timed and QUICK < seen.seconds < LONG:
            # The first run has loaded symbols and code. This one tells the true time, and whether
            # the JVM is too busy for the same pages to serve twice.
            seen = self._rehearse(work)
            scope = widened(0, seen.fresh_places)
        for attempt in range(MOST_COPIES):
            scope |= seen.needs
            if seen.is_cut_short:  # by reading much, which is then more than the VM's own data
                scope |= widened(VM_DATA, seen.fresh_places)
            plan, held_for = self._choose_plan(seen, scope, is_first=attempt == 0)
            if not plan or not self._prepare(plan):
                break
            results = self._run_on_copy(work, held_for)
            missed = _core.end_run(self._session)
            if results and not missed.is_cut_short:
                self._check_limit()
                return results[0]
            if missed.needs == seen.needs:
                scope = widened(scope, missed.fresh_places)
            seen = self._rehearse(work)
        return self._in_place(work, seen)

    def _run_on_copy(self, work: Callable[[], T], held_for: int) -> list[T]:
        with self.held(), suppress(StartOver):
            if not self._take(held_for):
                return []
            self._is_on_copy = True
            try:
                return [work()]
            finally:
                self._is_on_copy = False
        return []

    def _rehearse(self, work: Callable[[], object]) -> Lesson:
        _core.begin_rehearsal(self._session)
        self._is_rehearsing = True
        try:
            with self.held(), unwarned(), suppress(Exception, StartOver):
                work()
        finally:
            self._is_rehearsing = False
        seen = _core.end_run(self._session)
        if seen.needs:
            self._layouts.load()
        return seen

    def _choose_plan(self, seen: Lesson, scope: int, *, is_first: bool) -> tuple[Plan | None, int]:
        """None if the work is done in place. With the plan, for how many of the work's own pauses
        the process stays held after the copy."""
        if not seen.is_timed:
            plan = _core.plan_copy(self._session, scope, self.is_long_work, False)
            return plan if self._has_room(plan) else None, 0
        if seen.seconds < QUICK:
            return None, 0
        plan = _core.plan_copy(self._session, scope, False, False)
        if plan.fits and (not scope or plan.seconds < seen.seconds * SHARE_ON_COPY):
            return plan, 0
        plan = _core.plan_copy(self._session, 0, False, False)
        if not plan.fits:
            return None, 0
        if is_first and seen.seconds > WORTH_A_TRY:
            return plan, 0
        return replace(plan, seconds=seen.seconds), seen.pauses

    def _has_room(self, plan: Plan) -> bool:
        if plan.fits:
            return True
        to_file = self.is_long_work and plan.fits_file
        self.say(
            f"there is no room in memory for a copy of {human_size(plan.bytes)}, as only "
            f"{human_size(plan.room)} can be spared. "
            + (
                "It goes to a temporary file, which makes the pause longer"
                if to_file
                else "The JVM stays paused while it is read in place"
            )
        )
        return to_file

    def _prepare(self, plan: Plan) -> bool:
        if self.limit and plan.seconds > max(HOPELESS * self.limit, LONG):
            raise PauseLimitError(
                f"a copy of {human_size(plan.bytes)} would take about {span(plan.seconds)}, so the "
                f"JVM was left running. {self._remedy()}"
            )
        self._announce(plan.seconds, f"to copy {human_size(plan.bytes)}")
        try:
            _core.prepare_copy(self._session, plan.bytes, plan.room, plan.fits)
        except Error as error:
            self.say(f"no copy can be made: {error}")
            return False
        return True

    def _take(self, held_for: int) -> bool:
        """False if the process has outgrown the plan."""
        for name, read in self._readers.items():
            try:
                self._readings[name] = read()
            except Error as error:
                self._readings[name] = error
        copied = _core.take_copy(self._session, held_for)
        self._other = replace(self._other, copied_bytes=self._other.copied_bytes + (copied or 0))
        return copied is not None

    def _in_place(self, work: Callable[[], T], seen: Lesson) -> T:
        _core.forget_copy(self._session)
        if not seen.needs:
            self._announce(seen.seconds, "as it is read in place")
        if seen.pauses <= 1 and seen.is_timed:
            before = self.so_far().count
            result = work()  # whose one pause ends before its result is made
            self._check_limit()
            if self.so_far().count <= before + 1:  # or the rehearsal had failed early
                return result
        with self.held():
            return work()

    def _announce(self, seconds: float, purpose: str) -> None:
        if seconds > LONG and not self.limit:
            self.say(
                f"the JVM will be paused for about {span(seconds)}, {purpose}. Ctrl-C resumes it, "
                "and --max-pause sets a limit"
            )

    def _check_limit(self) -> None:
        log = _core.pause_log(self._session) if self.limit else None
        if log and log.reached_limit:
            raise PauseLimitError(
                f"the answer needs a longer pause, so the JVM was resumed after "
                f"{span(log.seconds)}. {self._remedy()}"
            ) from None

    def _remedy(self) -> str:
        return (
            f"Allow more than {span(self.limit or 0)} with --max-pause, after taking the JVM out "
            "of service if need be. `info`, `nmt summary` and `threads --no-heap` need little"
        )

    def copy_for_good(self, parent: Pauser) -> bool:
        """Put a copy of all memory in the place of the process. False if there is no room."""
        self.say, self.is_long_work = parent.say, True
        self._layouts.load()
        if parent.limit:
            self.limit = max(parent.limit - parent.so_far().seconds, 1e-9)
        try:
            with self.accounting(), self._one_moment():
                for _ in range(MOST_COPIES):
                    plan = _core.plan_copy(self._session, ALL_MEMORY, True, True)
                    if not self._has_room(plan) or not self._prepare(plan):
                        break
                    with self.held():
                        self._is_final = self._take(0)
                    if self._is_final:
                        break
        finally:
            ours, theirs = self.last, parent._other
            parent._other = Pause(
                ours.count + theirs.count,
                ours.seconds + theirs.seconds,
                max(ours.longest_seconds, theirs.longest_seconds),
                ours.copied_bytes + theirs.copied_bytes,
            )
        return self._is_final
