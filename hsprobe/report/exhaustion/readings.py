"""What several resources are judged by. Each is read once, and is None if it cannot be had."""

from __future__ import annotations

from hsprobe._typing import TYPE_CHECKING
from hsprobe.report.threads import thread_dump

if TYPE_CHECKING:
    from hsprobe.history.counters import Counters
    from hsprobe.history.events import Events
    from hsprobe.report.section import Reader
    from hsprobe.resources import Counts, JniUse
    from hsprobe.runtime import Flags
    from hsprobe.stacks.records import Threads
    from hsprobe.topics import Topics

NO_LIMIT = 1 << 62  # a flag without one holds the largest size, rounded down


def _counts(vm: Topics) -> Counts:
    return vm.resources.counts()


def _counters(vm: Topics) -> Counters:
    return vm.history.counters()


def _events(vm: Topics) -> Events:
    return vm.history.events()


def _flags(vm: Topics) -> Flags:
    return vm.flags()


def _jni(vm: Topics) -> JniUse:
    return vm.resources.jni()


def jni(reader: Reader) -> JniUse | None:
    return reader.optional("the JNI references", lambda: reader.once(_jni))


def counts(reader: Reader) -> Counts | None:
    return reader.optional("the VM's counts", lambda: reader.once(_counts))


def counters(reader: Reader) -> Counters | None:
    return reader.optional("the VM's counters", lambda: reader.once(_counters))


def events(reader: Reader) -> Events | None:
    return reader.optional("the VM's event logs", lambda: reader.once(_events))


def threads(reader: Reader) -> Threads:
    return reader.once(thread_dump)


def flag(reader: Reader, name: str) -> int | None:
    """A number or a switch. None too for a size that sets no limit."""
    flags = reader.optional("the VM's flags", lambda: reader.once(_flags))
    value = next((each.value for each in flags or () if each.name == name), None)
    return value if isinstance(value, int) and value < NO_LIMIT else None


def counter(reader: Reader, name: str) -> int | None:
    value = next((each.value for each in counters(reader) or () if each.name == name), None)
    return value if isinstance(value, int) else None
