"""What the VM is, and its flags."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._dataclasses import dataclass, replace
from hsprobe._typing import Union
from hsprobe.records import Address, Problem, Result, human_size

# A long message is cut off before its last words, and the place in the source follows either.
ABORTING = r"(?s)(\bSaw [^\s:,]+): .*?(, aborting(?: \([^()]*\))?|(?: \([^()]*\))?)\Z"

FlagValue = Union[bool, int, float, str, None]


# Linux's, from 1 on.
SIGNALS = (
    "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP "
    "TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
)


def signal_name(number: int) -> str:
    name = {**dict(enumerate(SIGNALS.split(), 1)), 34: "RTMIN", 64: "RTMAX"}.get(number)
    return f"SIG{name}" if name else str(number)


@dataclass(frozen=True)
class Identity:
    """What does not change while the process runs."""

    kind: str  # "core", "process" or "remote"
    pid: int
    signal: int  # that ended the process, or 0
    missing_bytes: int  # cut from the end of a core
    libjvm: str
    build_id: str | None
    version: str
    release: int
    architecture: str  # "x86-64" or "AArch64"


@dataclass(frozen=True)
class State(Result):
    description: str
    command: str | None
    arguments: tuple[str, ...]
    collector: str
    java_threads: int
    compressed_oops: bool
    compressed_class_pointers: bool
    compact_headers: bool
    crash: str | None  # the VM's own account of a fatal error, or else the core's
    crash_kind: (
        str | None
    )  # "signal", "assertion" or "OutOfMemoryError"; "none" if it has not failed
    out_of_memory_errors: int | None  # thrown for the heap or metaspace so far

    def without_message(self) -> State:
        """Newer JDKs quote the exception's message when -XX:AbortVMOnException ends them."""
        import re

        crash = self.crash and re.sub(ABORTING, r"\1\2", self.crash)
        return replace(self, crash=crash)

    def stop(self, identity: Identity) -> tuple[str, str]:
        """The kind of stop, and a sentence on it."""
        if self.crash:
            return self.crash_kind or "unknown", f"crashed: {self.crash}"
        if identity.signal:
            name = signal_name(identity.signal)
            if self.crash_kind is None:
                return "unknown", f"signal {name}"
            return "outside dump", f"signal {name}, with no fatal error recorded by the VM"
        return (
            ("outside dump", "dumped from outside") if identity.kind == "core" else ("running",) * 2
        )


@dataclass(frozen=True)
class TopicLayout:
    topic: str
    source: str | None  # None if no layout fits
    adapted: bool  # the target itself corrected some offsets
    refusal: str | None


@dataclass(frozen=True)
class Machine:
    """As the VM saw it. Each is None without libjvm's symbols."""

    processors: int | None  # of the host
    active_processors: int | None  # that it could use when it started
    memory: int | None  # of the host. JDK 8 and 11 put a container's limit here
    container_memory: int | None  # the limit that it last read; 0 if there was none
    cgroups: str | None  # "v1" or "v2"

    def __str__(self) -> str:
        active, total = self.active_processors, self.processors
        share = f"{active} of {total}" if active and total and active != total else active or total
        parts = [f"{share} CPU{'s' * (share != 1)}"] if share else []
        if self.memory and self.memory != self.container_memory:
            parts.append(f"{human_size(self.memory)} of memory")
        if self.container_memory:
            parts.append(f"a container limit of {human_size(self.container_memory)}")
        elif self.container_memory == 0:
            parts.append("no container limit")
        return ", ".join(parts)


@dataclass(frozen=True)
class Basics(Result):
    started: str | None  # ISO 8601, in UTC
    stopped: str | None  # the time of death, of the dump, or of this look at a live process
    uptime: float | None  # seconds
    uptime_source: str | None  # as in `vm.history.clock()`, which says how exact each is
    uptime_text: str | None
    limits: dict[str, int | None]  # bytes; None where there is no limit
    machine: Machine

    def pairs(self) -> list[tuple[str, str | None]]:
        """Labels and their texts. None stands for what is not known."""
        time = self.stopped and f"{self.stopped[:19]}Z"
        if time and self.uptime_source == "event":
            time += " or later"
        limits = (f"{name} {human_size(size)}" for name, size in self.limits.items() if size)
        return [
            ("Time", time),
            ("Uptime", self.uptime_text),
            ("Limits", ", ".join(limits) or None),
            ("Machine", str(self.machine) or None),
        ]


@dataclass(frozen=True)
class Info(State, Identity):
    layout_source: str
    layouts: tuple[TopicLayout, ...]  # empty with DWARF, which needs no validation
    ended_by: str | None = None  # "itself" or "outside"; see `vm.stacks.termination()`
    ending: str | None = None  # how, in a sentence
    basics: Basics | None = None


@dataclass(frozen=True)
class Flag:
    name: str
    type: str
    value: FlagValue
    origin: str


@dataclass(frozen=True)
class Flags(Result):
    """Iterates over `Flag` records; `flags["MaxHeapSize"]` is a value."""

    flags: tuple[Flag, ...]

    def __iter__(self) -> Iterator[Flag]:
        return iter(self.flags)

    def __contains__(self, name: str) -> bool:
        return any(flag.name == name for flag in self.flags)

    def __getitem__(self, name: str) -> FlagValue:
        return {flag.name: flag.value for flag in self.flags}[name]


def flag_from_text(name: str, type: str, origin: str, text: str | None) -> Flag:
    value: FlagValue
    if text is None or type.startswith("ccstr"):
        value = text
    elif type == "bool":
        value = text == "true"
    elif type == "double":
        import struct

        (value,) = struct.unpack(">d", bytes.fromhex(text))
    else:
        value = int(text)
    return Flag(name, type, value, origin)


@dataclass(frozen=True)
class Property:
    name: str
    value: str


@dataclass(frozen=True)
class Properties(Result):
    properties: dict[str, str]

    def __getitem__(self, name: str) -> str:
        return self.properties[name]


def properties_from_pairs(pairs: tuple[Property, ...], problems: tuple[Problem, ...]) -> Properties:
    return Properties(problems, dict(sorted((each.name, each.value) for each in pairs)))


@dataclass(frozen=True)
class HeldLock:
    name: str
    owner: str | None
    address: Address


@dataclass(frozen=True)
class Activity(Result):
    """What the VM was in the middle of."""

    safepoint: str | None  # "none", "beginning" or "reached"
    collecting: bool  # in a collection's pause
    running_java_threads: int  # in Java code or in the VM
    executing_threads: int | None  # of any kind, outside a system call
    locks: tuple[HeldLock, ...]

    @property
    def unrest(self) -> str | None:
        """An alias of `why_busy`."""
        return self.why_busy

    @property
    def why_busy(self) -> str | None:
        """Why some update may be half done; None if every thread was at rest."""
        if self.collecting:
            return "the VM was in a collection"
        if self.safepoint != "none":
            return "the VM was at a safepoint" if self.safepoint else "the VM's state is unknown"
        if self.locks:
            return f"{self.locks[0].owner} held {self.locks[0].name}"
        if self.running_java_threads or self.executing_threads != 0:
            return "threads were running"
        return None
